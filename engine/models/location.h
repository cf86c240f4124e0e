#pragma once

#include "core/files.h"

#include <optional>

// Where a model is. Its name is `starter`, an absolute path or a hub id.
namespace burnish {

inline constexpr const char* modelRemedy = "Choose `starter`, a diffusers folder (one that holds model_index.json), a "
                                           ".safetensors or .ckpt file, or a hub id.";

// Refuses one that is not on this machine.
fs::path requireModel(const std::string& name);
// Whether nothing is left at its path. A hub's model can always be fetched again.
bool isGone(const std::string& name);
// Whether this is meant as a whole model, as against an adapter, a lone network or something else.
bool isModel(const fs::path& path);

} // namespace burnish
