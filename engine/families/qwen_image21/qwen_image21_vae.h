#pragma once

#include "recipe/family_spec.h"

namespace burnish {

ComponentSpec qwenImage21Vae();

} // namespace burnish
