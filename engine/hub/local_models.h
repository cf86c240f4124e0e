#pragma once

#include "core/files.h"
#include "hub/model_catalogue.h"

namespace burnish {

// The models in Hugging Face's cache, then those of ComfyUI, A1111 and their forks. No weights are opened, so some may
// be of unsupported families.
std::vector<CatalogueModel> findLocalModels();

uint64_t bytesInModel(const fs::path& folder);

} // namespace burnish
