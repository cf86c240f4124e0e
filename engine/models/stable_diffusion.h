#pragma once

#include "models/family.h"

namespace burnish {

// Stable Diffusion 1.x, 2.x and XL.
std::unique_ptr<Family> openStableDiffusion(Pipeline pipeline, const ModelSettings& settings, at::Device device);

} // namespace burnish
