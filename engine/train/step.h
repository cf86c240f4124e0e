#pragma once

#include "core/seeds.h"
#include "models/family.h"
#include "models/groups.h"
#include "train/adamw.h"

#include <span>

// One optimiser step, with no knowledge of files, threads or runs.
namespace burnish {

// One picture's part in a step, with everything random about it already drawn.
struct Example {
    at::Tensor latents; // [1, channels, height, width], on the host
    at::Tensor noise;
    double time = 0;
    std::string caption;
};

Example drawExample(const Family& model, const at::Tensor& latents, const std::string& caption,
                    const CaptionSettings& captions, Draw draw);

// Adds the gradient of the batch's mean loss to the trained tensors, `microBatch` pictures at a time. Returns that
// loss.
double accumulateGradients(const Family& model, std::span<const Example> batch, int64_t microBatch);

// Clips the gradients, updates each group at its rate times `rateFactor`, and drops the gradients. Throws, with the
// weights and the optimiser untouched, if a group has no gradient or one that is not finite.
void applyGradients(const std::vector<TrainedGroup>& groups, AdamW& optimizer, double clip, double rateFactor);

} // namespace burnish
