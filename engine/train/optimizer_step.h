#pragma once

#include "optim/optimizer.h"
#include "runs/step_metrics.h"
#include "train/objective.h"

// The halves of an optimiser step: gradient accumulation, then clipping and the update.
namespace burnish {

class GradientReducer;

struct TrainedGroup {
    std::string name;
    double learningRate = 0;
    NamedTensors tensors; // The live ones, which the network reads.
    double loraPlus = 1;
};

NamedTensors tensorsOf(const std::vector<TrainedGroup>& groups);

struct BatchLoss {
    double loss = 0;           // Each image weighs the same, whatever its size.
    std::vector<float> errors; // Per-example MSE.
};

// Adds the gradient of the batch's loss, times `lossScale`, to the trained tensors, unless gradients are turned off.
// With a `reducer`, this worker runs only its shard, and every worker gets the whole batch's gradient and loss.
BatchLoss accumulateGradients(const Family& model, std::span<const Example> batch, const Objective& objective,
                              double lossScale = 1, GradientReducer* reducer = nullptr);

// Unscales and clips the gradients, and updates each group at its learning rate times `lrFactor`. If a gradient is not
// finite, returns nothing, with the weights and the optimiser untouched.
[[nodiscard]] std::vector<GroupMetrics> applyGradients(const std::vector<TrainedGroup>& groups, Optimizer& optimizer,
                                                       double clip, double lrFactor, double lossScale = 1);

void dropGradients(const NamedTensors& tensors);

} // namespace burnish
