#pragma once

#include "models/files/flux_names.h"
#include "models/weight_delta.h"

// Adapters on the layers of FLUX's own code, where q, k and v are one.
namespace burnish {

// Whether the transformer's adapters are all plain LoRAs, which are the only ones that can be fused.
bool canBeFused(const WeightDelta& delta);

// The transformer's adapters become those of `unet.<FluxModule::theirs>`, as kohya calls them, with the same effect.
// A fused one has the ranks of its layers side by side, unless they share their first half.
WeightDelta fused(WeightDelta delta, const FluxConfig& config);

// How many zeros fusing adds to LoRAs of these shapes.
int64_t countFusingZeros(const Shapes& loras, const FluxConfig& config);

// From the tensors of one such module, by suffix, to those of each of our layers, by path. It undoes `fused`.
LazyTensors unfused(const LazyTensors& tensors, const FluxModule& module, int64_t width);

} // namespace burnish
