#pragma once

#include "models/files/pipeline_loader.h"

// SD 1.x as stable-diffusion-burn's scripts dump it: a folder for each layer, and in it a .npy file for each tensor
// and each setting.
namespace burnish {

bool isBurnTree(const fs::path& folder);
Pipeline readBurnTree(const fs::path& folder, Prediction prediction);

void requireFitsBurnTree(const Pipeline& pipeline);
void writeBurnTree(const fs::path& folder, const Pipeline& pipeline);

} // namespace burnish
