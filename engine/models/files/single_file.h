#pragma once

#include "formats/tensor_file.h"
#include "models/files/pipeline.h"

// A whole model in one file, as ComfyUI and A1111 keep it.
namespace burnish {

// Whether it holds a whole UNet under the prefix that such files use.
bool isSingleFile(const TensorFile& file);
Pipeline readSingleFile(const TensorFile& file, const ModelSettings& settings);
// From a file that holds this component alone, or a whole model.
Pipeline::Part readPartOfFile(const std::string& name, const TensorFile& file, const Pipeline& base);

// Names those of the tensors that have a single file's prefixes as <component>.<diffusers path>. The others stay as
// they are. There may be only a few of the model's.
LazyTensors fromSingleFileNames(LazyTensors tensors, const Pipeline& base);

void requireFitsSingleFile(const Pipeline& pipeline);
void writeSingleFile(const fs::path& path, const Pipeline& pipeline, Metadata metadata);

} // namespace burnish
