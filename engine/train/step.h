#pragma once

#include "core/seeds.h"
#include "models/family.h"

#include "train/adamw.h"

#include <span>

// One optimiser step, with no knowledge of files, threads or runs.
namespace burnish {

struct TrainedGroup {
    std::string name;
    double learningRate = 0;
    NamedTensors tensors; // The live ones, which the network reads.
};

NamedTensors tensorsOf(const std::vector<TrainedGroup>& groups);

// One picture's part in a step, with everything random about it already drawn.
struct Example {
    at::Tensor latents; // [1, channels, height, width], on the host
    at::Tensor noise;
    double time = 0;
    std::string caption;
    std::optional<Conditioning> text; // On the host. Without it, the caption is encoded in the step, with gradients.
};

Example drawExample(const Family& model, const at::Tensor& latents, std::string caption, Draw draw);

// Adds the gradient of the batch's mean loss, times `lossScale`, to the trained tensors, up to `microBatch` pictures of
// one shape at a time. Each picture weighs the same, whatever its size. Returns that loss, unscaled.
double accumulateGradients(const Family& model, std::span<const Example> batch, int64_t microBatch,
                           Precision precision = Precision::Fp32, double lossScale = 1);

// Refuses a group that the loss did not reach.
void requireGradients(const std::vector<TrainedGroup>& groups);

// Unscales and clips the gradients, updates each group at its rate times `rateFactor`, and drops the gradients. If one
// is not finite, returns false with the weights and the optimiser untouched.
[[nodiscard]] bool applyGradients(const std::vector<TrainedGroup>& groups, AdamW& optimizer, double clip,
                                  double rateFactor, double lossScale = 1);

} // namespace burnish
