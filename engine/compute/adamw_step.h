#pragma once

#include "compute/autograd.h"
#include "recipe/recipe.h"

namespace burnish {

// All are contiguous fp32.
struct AdamWTensors {
    at::Tensor weights;
    at::Tensor gradients;
    at::Tensor means;
    at::Tensor squares;
    at::Tensor step; // A scalar, which already counts this step.
};

// A fused AdamW step, unless `isSkipped` is 1: a float on the device, or undefined. Returns squaredNorms().
at::Tensor stepAdamW(const AdamWTensors& tensors, const OptimizerSettings& settings, double learningRate,
                     const at::Tensor& isSkipped = {});

// Of an update, as it was rounded, and of the weights before it: two floats on the device. It overwrites `before`.
at::Tensor squaredNorms(const at::Tensor& before, const at::Tensor& after);

} // namespace burnish
