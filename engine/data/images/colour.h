#pragma once

#include "data/images/raster.h"

#include <array>

namespace burnish {

// Leaves RGB or RGBA. Without a profile that fits its channels, RGB is taken for sRGB and CMYK for ideal inks.
void convertToSrgb(Raster& raster);

// An ICC profile with sRGB's curve. `chromaticities` holds the x and y of white, red, green and blue.
std::string profileWith(const std::array<double, 8>& chromaticities);

} // namespace burnish
