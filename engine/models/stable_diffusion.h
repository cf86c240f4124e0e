#pragma once

#include "models/family.h"

namespace burnish {

// Stable Diffusion 1.x and 2.x, from a diffusers folder.
std::unique_ptr<Family> openStableDiffusion(const fs::path& folder, const ModelSettings& settings, at::Device device);

} // namespace burnish
