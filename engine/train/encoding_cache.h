#pragma once

#include "data/crop.h"
#include "data/disk_cache.h"
#include "sample/sampler.h"
#include "train/loaded_model.h"
#include "train/workers/worker_group.h"

namespace burnish {

// Latents and text encodings: from memory, else from the cache on disk, else from the model. Each is encoded alone,
// because a result depends slightly on the rest of its batch, so all three ways give the same bits.
class EncodingCache {
public:
    using View = std::pair<const DatasetImage*, Crop>;

    struct Caption {
        std::string text;
        std::vector<View> references; // Only where the text encoder reads them.
    };

    // The VAE and the text encoders must be loaded. The cache leaves `reserveBytes` of its drive free.
    EncodingCache(const RunPlan& plan, const LoadedModel& model, uint64_t reserveBytes, Channel& channel);

    at::Tensor latents(const View& view);
    // These two are not for a text encoder that is being trained.
    Conditioning text(const Caption& caption);
    Conditioning prompt(const Prompt& prompt); // As the sampler takes it.
    // These four never touch the model, so they may run on another thread while it trains.
    Prompt promptOf(const Caption& caption) const;
    at::Tensor mask(const View& view); // At the size of the latents.
    std::optional<at::Tensor> cachedLatents(const View& view);
    std::optional<Conditioning> cachedText(const Caption& caption);
    void invalidateTextEncoder() { m_textEncoderKey.clear(); }

    // Has the workers encode what the cache lacks. Returns a sentence with the counts.
    std::string prepare(const std::vector<View>& views, const std::vector<Caption>& captions, WorkerGroup& workers);

private:
    Image imageOf(const View& view) const;
    std::string keyOf(const View& view) const;
    std::string keyOf(const Caption& caption);
    std::optional<NamedTensors> lookUp(const std::string& key);
    NamedTensors insert(const std::string& key, const NamedTensors& tensors);
    void stopCaching(const std::optional<Error>& error);
    NamedTensors keepInMemory(const std::string& key, std::string_view bytes);
    template <class Item>
    std::vector<Item> missingOf(const std::vector<Item>& items, int64_t& found);

    const RunPlan& m_plan;
    const Family& m_model;
    Channel& m_channel;
    Cache m_cache;
    bool m_cacheWorks = true;
    uint64_t m_heldBytes = 0; // Bytes of the disk cache that this run protects from eviction.
    std::map<std::string, NamedTensors> m_memory;
    uint64_t m_memoryBytes = 0;
    std::string m_numericsKey;
    std::string m_vaeKey;
    uint64_t m_maxMemoryBytes;
    std::string m_textEncoderKey; // Empty until it is needed.
};

} // namespace burnish
