#pragma once

#include "core/error.h"
#include "formats/tensor_file.h"
#include "models/files/pipeline.h"

// FLUX as ComfyUI keeps it: a file for each component, or one for all.
namespace burnish {

// Of the index: what `model.text_tokens` was, which an export must not lose. diffusers passes over such a name.
inline constexpr const char* textTokensKey = "_text_tokens";
inline constexpr const char* distilledKey = "is_distilled"; // Of klein's index.

// Whether it holds a whole transformer.
bool isFluxFile(const TensorFile& file);
// A part that the file lacks and the settings do not name is looked for where ComfyUI would have it.
Pipeline readFluxFile(const TensorFile& file, const ModelSettings& settings);
// From a file that holds this component alone, or a whole model.
Pipeline::Part readFluxPart(const std::string& name, const TensorFile& file, const Pipeline& base);

// For a pipeline in any format that has all its parts: refuses a text encoder of another kind, settles the tokenizers,
// and names in its settings the files that were found, the length of schnell's text and which klein it is.
void completeFlux(Pipeline& pipeline);
// Refuses a klein that may be base or distilled. The two take other presets and other guidance.
void requireKnownDistillation(const Pipeline& pipeline);
// Its remedy names the published file of each part.
Error fluxPartsWanted(std::string problem, const std::vector<std::string>& names, const Pipeline& pipeline);

// A pipeline of the transformer alone gives a file for ComfyUI's `diffusion_models`, and a whole one a checkpoint.
void writeFluxFile(const fs::path& path, const Pipeline& pipeline, Metadata metadata);

// What such a checkpoint puts before the names of a part's tensors.
std::string prefixInFluxFile(const std::string& name, const Pipeline& pipeline);

} // namespace burnish
