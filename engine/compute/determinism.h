#pragma once

#include "recipe/recipe.h"

#include <c10/core/Device.h>

namespace burnish {

// Whether deterministic kernels should cost this run under a tenth of a step, on a card of that compute capability.
bool isDeterminismCheap(int capability, const Recipe& recipe);

// What the recipe asks, or else what `auto` means on this device. Its precision must be settled.
bool isDeterministic(at::Device device, const Recipe& recipe);

} // namespace burnish
