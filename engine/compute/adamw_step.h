#pragma once

#include "compute/autograd.h"
#include "recipe/recipe.h"

namespace burnish {

// For each of some weights, tensors of its size, contiguous and in fp32.
struct AdamWLists {
    Tensors weights;
    Tensors gradients;
    Tensors means;
    Tensors squares;
    Tensors steps; // Single numbers, which already count this one.
};

// Returns the squared norms of the change, as it was rounded, and of the weights before it: two doubles on the device.
at::Tensor stepAdamW(const AdamWLists& lists, const OptimizerSettings& settings, double learningRate);

} // namespace burnish
