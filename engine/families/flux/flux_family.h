#pragma once

#include "families/flux/flux_names.h"
#include "families/flux/flux_transformer.h"
#include "models/files/single_file.h"
#include "models/flow_family.h"

// What FLUX.1 and FLUX.2 share: most of their FamilySpec.
namespace burnish {

// The fields that all FLUX versions share, plus this version's key mappings.
template <const FluxVersion& version>
ComponentSpec fluxTransformerComponent() {
    return {
        .name = transformerName,
        .prefixes = {"model.diffusion_model."},
        .adapterNames = {.kohyaPrefix = "lora_transformer", // OneTrainer's, for layers that are not fused.
                         .fusedLayers = [](const ConfigFile& config) { return fluxLayers({config, version}); }},
        .toDiffusers = [](const LazyTensors& tensors, const ConfigFile*) { return fluxFromOriginal(tensors, version); },
        .toOriginal = [](const LazyTensors& tensors,
                         const ConfigFile& config) { return toOriginalNames(tensors, fluxLayers({config, version})); },
    };
}

// Whether the file holds any FLUX transformer, under BFL's or diffusers' names.
bool holdsFluxTransformer(const TensorFile& file, const ComponentSpec& transformer);

// The config values that tensor shapes determine in every version.
nlohmann::json inferFluxTransformer(const WeightFiles& weights, const FluxVersion& version);

// Refuses a transformer that takes a second image. Without a stored scheduler, the shift is as published.
void readFluxSchedule(Pipeline& pipeline, const TensorFile& file, bool shiftsBySize);

} // namespace burnish
