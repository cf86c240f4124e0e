#pragma once

#include "formats/tensor_file.h"
#include "models/family.h"
#include "models/tuning.h"

// Fine-tunes that other tools have saved: adapters, or a model's own weights.
namespace burnish {

// Whether this is a folder that PEFT or diffusers has saved an adapter in.
bool isAdapterFolder(const fs::path& path);

// A file, such a folder, or a whole model's folder, as if it were one file.
TensorFile openWeights(const fs::path& path);

// Checks it against the model, if there is one. `warnings` gets whole sentences on what is left out or assumed.
Tuning readTuning(const TensorFile& file, WeightsKind kind, const Family* model, std::vector<std::string>& warnings);

} // namespace burnish
