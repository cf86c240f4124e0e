#pragma once

#include "recipe/family_spec.h"

// Where a model is. Its name is `starter`, an absolute path or a hub id.
namespace burnish {

inline constexpr const char* modelRemedy = "Choose `starter`, a diffusers folder (one that holds model_index.json), a "
                                           ".safetensors, .gguf or .ckpt file, or a hub id.";

// Throws if the model is not on this machine.
fs::path requireModel(const std::string& name);
// Likewise, for the one that the key `model.<part>` names.
fs::path requirePart(const std::string& part, const std::string& source);
// Whether nothing is left at its path. A hub's model can always be fetched again.
bool isGone(const std::string& name);
std::string describeGonePart(const std::string& part, const std::string& source);
// Whether this is meant as a whole model, as against an adapter, a lone UNet or something else.
bool isModel(const fs::path& path);
// A file's stem in bare letters, less any quantisation at its end: "qwen34b" for Qwen3-4B-Q8_0.gguf.
std::string unquantisedName(const fs::path& file);
// The largest file of weights in these folders that is one of the stems but for that. Empty if there is none.
fs::path findQuantisedFile(const std::vector<fs::path>& folders, const std::vector<std::string>& stems);

// The family whose own layout, other than diffusers', this folder has. Null if there is none.
const FamilySpec* familyWithLayoutOf(const fs::path& folder);

} // namespace burnish
