#pragma once

#include "recipe/family_spec.h"

// The VAEs of FLUX.1 and FLUX.2, which later families use too.
namespace burnish {

ComponentSpec flux1Vae();
ComponentSpec flux2Vae();

} // namespace burnish
