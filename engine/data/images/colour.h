#pragma once

#include "data/images/raster.h"

#include <array>

namespace burnish {

// Gives RGB or RGBA. Without a matching ICC profile, RGB is assumed to be sRGB, and CMYK is converted naively.
void convertToSrgb(Raster& raster);

// An ICC profile with sRGB's curve. `chromaticities` holds the x and y of white, red, green and blue.
std::string profileWith(const std::array<double, 8>& chromaticities);

} // namespace burnish
