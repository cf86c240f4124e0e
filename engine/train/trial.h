#pragma once

#include "train/train_step.h"

namespace burnish {

// The starter, trained whole on made-up images that are the same on every device.
class Trial {
public:
    struct Batch {
        int64_t images = 0;
        int64_t side = 0; // In pixels.
    };

    Trial(at::Device device, Precision precision, Batch batch);
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial() = default;

    // These two are of the first batch, on the host, and come before any step.
    NamedTensors outputs() const; // Of each network.
    NamedTensors gradients() const;

    // Takes the next step, and returns its loss. One that is skipped throws.
    double step();
    // Goes on from where `other` is, with its tensors passed through safetensors files.
    void resumeFrom(const Trial& other);
    // Weights, moments and averages.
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
