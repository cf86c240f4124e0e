#pragma once

#include "core/picture.h"

namespace burnish {

// The part of a picture that the model gets, and the size that it gets it at.
struct Crop {
    int64_t left = 0;
    int64_t top = 0;
    Size kept; // In the upright picture's pixels, like the two above.
    Size scaled;
    bool mirrored = false;

    bool operator==(const Crop&) const = default;
};

// Covers `scaled`. What overhangs is cut: from the far side at a `place` of 0, from the near side at 1.
Crop cropToCover(Size picture, Size scaled, double place = 0.5);

// `reduced` shows a picture of size `full`, perhaps with fewer pixels.
Picture applyCrop(const Picture& reduced, Size full, const Crop& crop);

// Scales the picture to cover `size`, and keeps the middle.
Picture cropToFit(const Picture& picture, Size size);

} // namespace burnish
