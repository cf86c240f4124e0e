#pragma once

#include "compute/autograd.h"
#include "recipe/recipe.h"

namespace burnish {

// Parallel lists, as torch._fused_adamw_ takes them. All are contiguous fp32.
struct AdamWLists {
    Tensors weights;
    Tensors gradients;
    Tensors means;
    Tensors squares;
    Tensors steps; // Scalars, which already count this step.
};

// A fused AdamW step. Returns the squared norms of the update, as rounded, and of the weights before it: two doubles on
// the device.
at::Tensor stepAdamW(const AdamWLists& lists, const OptimizerSettings& settings, double learningRate);

} // namespace burnish
