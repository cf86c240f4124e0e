#pragma once

#include "formats/tensor_file.h"

namespace burnish {

// Whether this is a folder that PEFT or diffusers has saved an adapter or some networks in, but no whole model.
bool isWeightsFolder(const fs::path& path);

// A file, such a folder, or a whole model's folder, as if it were one file.
TensorFile openWeights(const fs::path& path);

} // namespace burnish
