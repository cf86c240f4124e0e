#pragma once

#include "data/cache.h"
#include "data/crop.h"
#include "sample/sampler.h"
#include "train/preparation.h"
#include "train/workers/worker_group.h"

namespace burnish {

// Latents and text states: from memory, else from the cache on disk, else from the model. Each is encoded alone,
// because a result depends slightly on the rest of its batch, so all three ways give the same bits.
class EncodingCache {
public:
    using View = std::pair<const DatasetImage*, Crop>;

    // The autoencoder and the text encoder must be loaded. The cache leaves `reserveBytes` of its drive free.
    EncodingCache(const PreparedRun& run, uint64_t reserveBytes, Channel& channel);

    at::Tensor latents(const View& view);
    // These two are not for a text encoder that is being trained.
    Conditioning text(const std::string& caption);
    Conditioning prompt(const Prompt& prompt); // As a preview takes it.
    // These three never touch the model, so they may run on another thread while it trains.
    at::Tensor mask(const View& view); // As an example has it.
    std::optional<at::Tensor> storedLatents(const View& view);
    std::optional<Conditioning> storedText(const std::string& caption);
    void textEncoderChanges() { m_textState.clear(); }

    // The crew encodes those that the cache lacks. Says what that took.
    std::string prepare(const std::vector<View>& views, const std::vector<std::string>& captions, WorkerGroup& workers);

private:
    std::string keyOf(const View& view) const;
    std::string keyOf(const std::string& caption);
    std::optional<NamedTensors> recall(const std::string& key);
    NamedTensors keep(const std::string& key, const NamedTensors& tensors);
    void stopCaching(const std::string& notice);
    NamedTensors remember(const std::string& key, std::string_view bytes);
    template <class Item>
    std::vector<Item> missingOf(const std::vector<Item>& items, int64_t& found);

    const PreparedRun& m_run;
    Channel& m_channel;
    Cache m_cache;
    bool m_cacheWorks = true;
    uint64_t m_heldBytes = 0; // Of the cache.
    std::map<std::string, NamedTensors> m_memory;
    uint64_t m_memoryBytes = 0;
    std::string m_arithmetic;
    std::string m_autoencoderState;
    uint64_t m_mostMemoryBytes;
    std::string m_textState; // Empty until it is needed.
};

} // namespace burnish
