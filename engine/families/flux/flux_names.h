#pragma once

#include "families/flux/flux_config.h"
#include "models/files/original_names.h"

// The names of Black Forest Labs' code, which ComfyUI's and kohya's files keep.
namespace burnish {

// q, k and v are fused, and in FLUX.1's single blocks the MLP's first layer too. It lists some that the model lacks.
std::vector<FusedLayer> fluxLayers(const FluxConfig& config);

// For a whole transformer, whose tensors give its layout. Those that already have diffusers' names keep them.
LazyTensors fluxFromOriginal(LazyTensors tensors, const FluxVersion& version);

} // namespace burnish
