#pragma once

#include "core/image.h"

namespace burnish {

// The part of an image that the model gets, and the size that it gets it at.
struct Crop {
    int64_t left = 0;
    int64_t top = 0;
    Size kept; // In the upright image's pixels, like the two above.
    Size scaled;
    bool mirrored = false;

    bool operator==(const Crop&) const = default;
};

// Covers `scaled`. What overhangs is cut: from the far side at a `place` of 0, from the near side at 1.
Crop cropToCover(Size image, Size scaled, double place = 0.5);

// `reduced` shows an image of size `full`, perhaps with fewer pixels.
Image applyCrop(const Image& reduced, Size full, const Crop& crop);

// Scales the image to cover `size`, and keeps the middle.
Image cropToFit(const Image& image, Size size);

} // namespace burnish
