#pragma once

#include "models/family.h"

namespace burnish {

// An unconditional model that denoises pixels (Ho et al. 2020): no text encoder, and no autoencoder.
std::unique_ptr<Family> openDdpm(Pipeline pipeline, const ModelSettings& settings, at::Device device);

} // namespace burnish
