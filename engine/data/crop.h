#pragma once

#include "core/image.h"

namespace burnish {

// A crop rectangle, and the size that it is resized to.
struct Crop {
    int64_t left = 0;
    int64_t top = 0;
    Size kept; // In pixels after Exif rotation, like `left` and `top`.
    Size scaled;
    bool mirrored = false;

    bool operator==(const Crop&) const = default;
};

// The largest crop with the aspect ratio of `scaled`. `position` runs from 0 (left or top) to 1 (right or bottom).
Crop cropToCover(Size image, Size scaled, double position = 0.5);

// `reduced` is an image of size `full`, perhaps decoded at a lower resolution.
Image applyCrop(const Image& reduced, Size full, const Crop& crop);

// Centre crop and resize.
Image cropToFit(const Image& image, Size size);

} // namespace burnish
