#pragma once

#include "formats/tensor_file.h"
#include "models/files/pipeline.h"

// The single files that we write keep what shapes cannot tell: the configs of "index", "scheduler" and each part.
namespace burnish {

// Without what tells of this machine, or of the precision that the weights once had.
nlohmann::json portable(const ConfigFile& config);
Metadata withConfigs(Metadata metadata, const Pipeline& pipeline);
std::optional<ConfigFile> storedConfig(const TensorFile& file, const std::string& name);
// A part's stored config, or else the one beside a file that is named as diffusers and transformers name theirs.
std::optional<ConfigFile> configWith(const TensorFile& file, const std::string& name);

} // namespace burnish
