#pragma once

#include "models/files/name_table.h"

namespace burnish {

// Maps a whole SD 1.x model's <component>.<path> names to stable-diffusion-burn's paths, with dots for slashes.
NameTable burnNames(int64_t textLayers);

} // namespace burnish
