#pragma once

#include "runs/run_folder.h"
#include "sample/dataset_embeddings.h"
#include "train/run_plan.h"

#include <future>
#include <thread>

namespace burnish {

// Scores a run's samples against its dataset. The weights are downloaded on a thread of their own, so a run never
// depends on them.
class LikenessScorer {
public:
    LikenessScorer(const RunPlan& plan, Channel& channel);

    // Whether it is on, but not ready yet.
    bool isPending() const { return m_weights.valid(); }
    bool isReady() const { return m_dataset.has_value(); }
    // Loads the weights and embeds the dataset, unless the download is still going on a few seconds after its start.
    void prepare();
    // Tells the user why samples have no likeness, the first time only.
    void report(const Error& error);

    // Adds to `scores`, and returns the nearest training image, a copy of which it keeps in the run. A step's samples
    // come in the order of their slots.
    std::optional<Image> score(const RunFolder& run, int64_t step, const SampleSlot& slot, const Image& image,
                               Scores& scores);

private:
    const RunPlan& m_plan;
    Channel& m_channel;
    Stopwatch m_sinceStart;
    std::future<fs::path> m_weights;
    std::jthread m_download;
    bool m_hasReported = false;

    std::optional<ImageEmbedder> m_embedder;
    std::optional<DatasetEmbeddings> m_dataset;
    double m_copyLimit = 1;

    int64_t m_step = -1;
    std::vector<std::pair<std::string, at::Tensor>> m_round; // The prompts and embeddings of that step so far.
};

} // namespace burnish
