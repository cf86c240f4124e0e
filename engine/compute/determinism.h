#pragma once

#include "recipe/recipe.h"

#include <c10/core/Device.h>

namespace burnish {

// Whether deterministic kernels should cost this run under a tenth of a step, on a card of that compute capability.
bool isDeterminismCheap(int capability, const Recipe& recipe);

// Resolves `deterministic: auto` for this device. The recipe's precision must already be resolved.
bool isDeterministic(at::Device device, const Recipe& recipe);

} // namespace burnish
