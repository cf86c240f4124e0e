#pragma once

#include "models/layer_groups.h"
#include "nn/networks/lpips.h"
#include "train/example.h"

namespace burnish {

// How a batch's loss is computed.
struct Objective {
    LossSettings settings;
    const Lpips* lpips = nullptr; // Needed, with the VAE, for a perceptual term.
    Precision precision = Precision::Fp32;
    int64_t microBatch = 1;
    int64_t checkpointedBlocks = 0;
    double priorWeight = 1;                    // Loss weight of the regularisation images.
    std::span<const MatchedGroup> groups;      // For their dropout.
    std::function<void()> betweenMicroBatches; // It may throw, to cancel the batch.

    static Objective of(const Recipe& recipe, const Lpips* lpips) {
        return {
            recipe.loss,        lpips, recipe.precision, settled(recipe.microBatch), recipe.memory.checkpointedBlocks(),
            recipe.prior.weight};
    }
};

// Each is [batch].
struct Losses {
    at::Tensor losses;
    at::Tensor errors; // The plain mean squared errors within any mask, whatever the objective.
};

// All that a micro-batch's loss depends on, on the device: the conditioning, and more under names that start with a
// dot. Captions without an encoding are encoded here, with gradients.
NamedTensors inputsOf(const Family& model, std::span<const Example> examples, const Objective& objective);

// The forward pass of one micro-batch. Only a perceptual loss reads the `examples`.
Losses computeLosses(const Family& model, const NamedTensors& inputs, std::span<const Example> examples,
                     const Objective& objective);

} // namespace burnish
