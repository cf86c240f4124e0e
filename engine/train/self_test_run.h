#pragma once

#include "train/train_step.h"

namespace burnish {

// The self-test's workload: a full fine-tune of the starter model on synthetic latents, the same on every device.
class SelfTestRun {
public:
    struct Batch {
        int64_t images = 0;
        int64_t side = 0; // In pixels.
    };

    SelfTestRun(at::Device device, Precision precision, Batch batch);
    SelfTestRun(const SelfTestRun&) = delete;
    SelfTestRun& operator=(const SelfTestRun&) = delete;
    ~SelfTestRun() = default;

    // These two use the first batch, and return host tensors. Call them before any step.
    NamedTensors outputs() const; // Of each network.
    NamedTensors gradients() const;

    // Runs the next step, and returns its loss. Throws if the update is skipped.
    double step();
    // Resumes from the state of `other`, with its tensors passed through safetensors files.
    void resumeFrom(const SelfTestRun& other);
    // The weights, the optimiser's state and the EMA.
    NamedTensors state() const;

private:
    std::vector<Example> examplesOf(int64_t step) const;

    Batch m_batch;
    Recipe m_recipe;
    std::unique_ptr<Family> m_model;
    std::vector<MatchedGroup> m_groups;
    std::optional<TrainStep> m_trainStep;
    int64_t m_steps = 0;
};

} // namespace burnish
