#pragma once

#include "train/objective.h"

// The first half of an optimiser step: the forward and backward pass of each micro-batch.
namespace burnish {

class GradientReducer;
class PassGraphs;
class TrainedParameters;

struct BatchLoss {
    double loss = 0;           // Each image weighs the same, whatever its size.
    std::vector<float> errors; // Per-example MSE.
};

// A batch's loss while it is still on the device.
struct PendingLoss {
    at::Tensor values;           // The loss, then the errors of some examples.
    std::vector<size_t> indices; // Those examples' places in the batch.
    size_t batchSize = 0;

    BatchLoss from(const at::Tensor& valuesOnHost) const;
};

// What a training step adds to plain passes. Each may be null.
struct PassHelpers {
    const TrainedParameters* parameters = nullptr; // Takes the gradients, which otherwise stay with each tensor.
    PassGraphs* graphs = nullptr;
    GradientReducer* reducer =
        nullptr; // This worker runs only its shard, and gets the whole batch's gradient and loss.
};

// Adds the gradient of the batch's loss, times `lossScale`, to the trained tensors, unless gradients are turned off.
// Without a reducer, it does not wait for the device.
PendingLoss runPasses(const Family& model, std::span<const Example> batch, const Objective& objective, double lossScale,
                      const PassHelpers& helpers);
// The same, with no helpers, and waiting for the loss.
BatchLoss accumulateGradients(const Family& model, std::span<const Example> batch, const Objective& objective,
                              double lossScale = 1);

void dropGradients(const NamedTensors& tensors);

} // namespace burnish
