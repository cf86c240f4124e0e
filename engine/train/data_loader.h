#pragma once

#include "data/augmentation.h"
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

    DataLoader(const RunPlan& plan, const LoadedModel& model, uint64_t reserveBytes, Channel& channel);

    // Caches what the steps up to `lastStep` will use, and nothing else. Returns a sentence on what that took.
    std::string fillCache(int64_t lastStep, WorkerGroup& workers);
    // The samples' prompts that fillCache() has encoded, unless a group trains the text encoder.
    const EncodedPrompts& prompts() const { return m_prompts; }
    // The caption's cached encoding; nullopt if any group trains the text encoder.
    std::optional<Conditioning> frozenText(const std::string& caption);
    Batch take(int64_t step, Position position);
    // Assembles that step's batch on another thread, if the cache holds all of it. Only take() may follow.
    void prefetch(int64_t step, Position position);

    // The examples for val_loss: the held-out images, or else training images, at evenly spaced timesteps. They do not
    // depend on the seed, so that runs can be compared.
    std::vector<Example> validationExamples();

private:
    enum class Source : std::uint8_t { Cache, CacheOrModel };

    void preparePrompts();
    // The image's, and then its references'. Empty if `source` lacks any.
    std::vector<at::Tensor> latentsOf(const DatasetImage& image, const Crop& crop, Source source);
    EncodingCache::Caption captionAt(std::string text, const DatasetImage& image, const Crop& crop) const;
    std::optional<Batch> assemble(int64_t step, Position position, Source source);
    std::vector<const DatasetImage*> validationImages() const; // One for each validation example.
    bool trainsText(int64_t step) const;
    RngKey rngKeyAt(int64_t step, size_t index) const {
        return {m_plan.recipe.seed, step, static_cast<int64_t>(index)};
    }

    const RunPlan& m_plan;
    const Family& m_model;
    Channel& m_channel;
    Buckets m_buckets;
    DataOrder m_order;
    EncodingCache m_encodings;
    std::vector<Group> m_textGroups;
    EncodedPrompts m_prompts;
    int64_t m_prefetchedStep = 0;
    std::future<std::optional<Batch>> m_prefetched;
    std::optional<c10::ThreadPool> m_prefetchThread; // Persistent, since each new thread starts an OpenMP team.
};

} // namespace burnish
