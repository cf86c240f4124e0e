#pragma once

#include "formats/safetensors.h"
#include "models/files/pipeline.h"

// A pipeline as diffusers saves it.
namespace burnish {

inline constexpr const char* indexName = "model_index.json";

Pipeline readDiffusersFolder(const fs::path& folder);
Pipeline::Part readPartFolder(const fs::path& folder);

void writeDiffusersFolder(const fs::path& folder, const Pipeline& pipeline, const Metadata& metadata);

} // namespace burnish
