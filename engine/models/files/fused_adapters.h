#pragma once

#include "models/files/pipeline_loader.h"
#include "models/weight_delta.h"

// Adapters on a denoiser whose original code has one layer where diffusers has several, such as a fused qkv.
namespace burnish {

// A layer of the original code.
struct FusedLayer {
    std::string originalName;
    std::vector<std::string> members; // The layers that it holds, in the order of their rows.
    bool swapsHalves = false;         // A modulation that has its shift first, where diffusers has its scale.
    Shape rows;                       // The row count of each member, if there are several.

    // The rows of one member. The last gets all that are left. Applied again, a swap is undone.
    LazyTensor rowsOf(size_t member, const LazyTensor& whole) const;
};

// Empty if the denoiser has diffusers' layers.
std::vector<FusedLayer> fusedLayersOf(const Pipeline& pipeline);

// If the denoiser's adapters are all plain LoRAs, they become those of `unet.<FusedLayer::originalName>`, as in kohya,
// with the same effect. A fused one concatenates the ranks of its layers, unless they share their down matrix.
WeightDelta withFusedLoras(WeightDelta delta, const Pipeline& base);

// How many zeros fusing adds to LoRAs of these shapes.
int64_t countFusingZeros(const Shapes& loras, const Pipeline& base);

// From the tensors of one such layer, by suffix, to those of each of its members, by path.
LazyTensors unfused(const LazyTensors& tensors, const FusedLayer& module);

} // namespace burnish
