#pragma once

#include "data/variants.h"
#include "train/encoding_cache.h"
#include "train/example.h"

#include <c10/core/thread_pool.h>
#include <future>

namespace burnish {

// Each step's examples, as a pure function of the run, the step and the position.
class DataLoader {
public:
    struct Batch {
        std::vector<Example> examples;
        Position next;
    };

    DataLoader(const PreparedRun& run, uint64_t reserveBytes, Channel& channel);

    // Caches what the steps up to `lastStep` will draw, and nothing else. Returns a sentence on what that took.
    std::string prepare(int64_t lastStep, WorkerGroup& workers);
    // What prepare() has encoded for the previews, unless a group trains the text encoder.
    const EncodedPrompts& prompts() const { return m_prompts; }
    // Nothing if any group trains the text encoder.
    std::optional<Conditioning> frozenText(const std::string& caption);
    Batch take(int64_t step, Position position);
    // Puts that step's batch together on another thread, if the cache holds all of it. Only take() may follow.
    void prefetch(int64_t step, Position position);
    // That thread reads the run, so this comes before any change to it.
    void awaitPrefetch() const;
    // What val_loss is measured on: the held-out images, or else the others, at evenly spread timesteps. They do not
    // depend on the seed, so that runs can be compared.
    std::vector<Example> probes();

private:
    enum class Source : std::uint8_t { Cache, CacheOrModel };

    void preparePrompts();
    std::optional<Batch> assemble(int64_t step, Position position, Source source);
    std::vector<const DatasetImage*> probedImages() const; // One for each probe.
    bool trainsText(int64_t step) const;
    RngKey drawAt(int64_t step, size_t place) const { return {m_run.recipe.seed, step, static_cast<int64_t>(place)}; }

    const PreparedRun& m_run;
    Channel& m_channel;
    Buckets m_buckets;
    DataOrder m_order;
    EncodingCache m_encodings;
    std::vector<Group> m_textGroups;
    EncodedPrompts m_prompts;
    int64_t m_prefetchedStep = 0;
    std::future<std::optional<Batch>> m_prefetched;
    std::optional<c10::ThreadPool> m_loader; // One lasting thread, since each new one starts an OpenMP team.
};

} // namespace burnish
