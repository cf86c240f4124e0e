#pragma once

#include "models/family.h"

namespace burnish {

// FLUX.1 dev and schnell, and FLUX.2 klein.
std::unique_ptr<Family> openFlux(Pipeline pipeline, const ModelSettings& settings, at::Device device);

} // namespace burnish
