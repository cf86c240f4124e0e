#pragma once

#include "core/files.h"
#include "hub/model_catalogue.h"

namespace burnish {

// The models in Hugging Face's cache, then those of ComfyUI, A1111 and their forks: in `comfyFolder`, and in the usual
// places. No weights are opened, so some may be of unsupported families.
std::vector<CatalogueModel> findLocalModels(const fs::path& comfyFolder = {});

// Likewise, the files of text encoders, and the folders of those that are part of a model.
std::vector<fs::path> findLocalTextEncoders(const fs::path& comfyFolder);

uint64_t bytesInModel(const fs::path& folder);

} // namespace burnish
