#pragma once

#include "formats/pipeline_index.h"
#include "formats/safetensors.h"
#include "models/files/pipeline_loader.h"

// A pipeline as diffusers saves it.
namespace burnish {

nlohmann::json publishedIndex(const FamilySpec& family);
ConfigFile publishedScheduler(const FamilySpec& family, const fs::path& source); // May be empty.
// Without local paths, and without the precision that the weights once had.
nlohmann::json portable(const ConfigFile& config);

Pipeline readDiffusersFolder(const fs::path& folder);
Pipeline::Part readComponentFolder(const fs::path& folder);

void writeDiffusersFolder(const fs::path& folder, const Pipeline& pipeline, const Metadata& metadata);

} // namespace burnish
