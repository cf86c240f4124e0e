#pragma once

#include "models/files/original_names.h"
#include "models/files/pipeline_loader.h"
#include "models/weight_delta.h"

// Adapters on a denoiser whose original code has one layer where diffusers has several, such as a fused qkv.
namespace burnish {

// Empty if the denoiser has diffusers' layers.
std::vector<FusedLayer> fusedLayersOf(const Pipeline& pipeline);

bool hasOnlyLoras(const WeightDelta& delta, const std::string& component);
// The same effect with each alpha equal to its rank. The component must have only LoRAs.
WeightDelta withAlphasFolded(WeightDelta delta, const std::string& component);

// Renames the denoiser's adapters, where each of its layers is one of the original code too.
WeightDelta withOriginalNames(WeightDelta delta, const Pipeline& base);

// If the denoiser's adapters are all plain LoRAs, they become those of `unet.<FusedLayer::originalName>`, as in kohya,
// with the same effect. A fused one concatenates the ranks of its layers, unless they share their down matrix.
WeightDelta withFusedLoras(WeightDelta delta, const Pipeline& base);

// The same for a delta's `differences`. A member that has none gets zeros.
LazyTensors fusedDifferences(LazyTensors differences, const Family& model);

// How many zeros fusing adds to LoRAs of these shapes.
int64_t countFusingZeros(const Shapes& loras, const Pipeline& base);

// The rest take the tensors of one such layer, by suffix.

// From those that change only its first outputs.
LazyTensors withRowsPadded(LazyTensors tensors, int64_t rows);
void requireRows(const LazyTensors& tensors, const FusedLayer& module, int64_t rows);
// Whether its adapter is the same as one of that kind on each member.
bool isSeparable(const LazyTensors& tensors, const FusedLayer& module);
// To those of each of its members, by path. Any adapter among them must be separable.
LazyTensors unfused(const LazyTensors& tensors, const FusedLayer& module);

} // namespace burnish
