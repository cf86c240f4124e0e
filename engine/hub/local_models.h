#pragma once

#include "core/files.h"
#include "hub/catalogue.h"

namespace burnish {

// Those in Hugging Face's cache, then those of ComfyUI, A1111 and their kin. No file of weights is opened, so one of
// another family may be among them.
std::vector<CatalogueModel> findLocalModels();

uint64_t bytesInModel(const fs::path& folder);

} // namespace burnish
