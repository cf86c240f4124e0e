#pragma once

#include "formats/tensor_file.h"
#include "models/files/pipeline_loader.h"

#include <nlohmann/json.hpp>

// A model of any family as ComfyUI and A1111 keep it: in one file, or in one for each component.
namespace burnish {

// A config for a file that stores none.
struct InferredConfig {
    nlohmann::json fromShapes;
    nlohmann::json assumed = nlohmann::json::object(); // As published. A component that is replaced overrides these.
};

// The shape of a layer's weight. Throws if it is missing.
Shape shapeOf(const WeightFiles& weights, const std::string& layer, size_t minRank = 2);

// Whether the file has a tensor of this name under any prefix that the component may have.
bool hasTensor(const TensorFile& file, const ComponentSpec& component, const std::string& name);
// Its tensors, with diffusers' names. Empty if the file does not hold it.
LazyTensors findComponent(const ComponentSpec& component, const TensorFile& file);

// By its denoiser. Throws if it holds none.
const FamilySpec& detectFamily(const TensorFile& file);
// Detects the family. A component that the file lacks and the settings do not name is looked for in ComfyUI's folders.
Pipeline readSingleFile(const TensorFile& file, const ModelSettings& settings);
Pipeline readSingleFileAs(const FamilySpec& family, const TensorFile& file, const ModelSettings& settings);
// From a file that holds this component alone, or a whole model.
Pipeline::Part readComponentFile(const std::string& name, const TensorFile& file, const Pipeline& base);

// Renames those of the tensors that have a single file's prefixes to <component>.<diffusers path>, and keeps the
// others. `tensors` may be a subset of the model's.
LazyTensors fromSingleFileNames(LazyTensors tensors, const Pipeline& base);

// The config.json beside a file named like *model.safetensors, or nothing.
fs::path adjacentConfigOf(const fs::path& weights);

// The single files that Burnish writes store what shapes cannot tell: the configs of "index", "scheduler" and each
// component.
std::optional<ConfigFile> storedConfig(const TensorFile& file, const std::string& name);

void requireFitsSingleFile(const Pipeline& pipeline);
// A pipeline of the denoiser alone gives a file for ComfyUI's `diffusion_models`, and a whole one a checkpoint.
void writeSingleFile(const fs::path& path, const Pipeline& pipeline, Metadata metadata);

} // namespace burnish
