#pragma once

#include "core/image.h"

#include <array>
#include <cstddef>

namespace burnish {

// What survives when an image is resized or saved again.
struct PerceptualHash {
    uint64_t pattern = 0;              // The signs of its coarsest waves: a perceptual hash.
    std::array<uint8_t, 48> colours{}; // Of 4 × 4 patches.

    bool operator==(const PerceptualHash&) const = default;
};

inline constexpr Size lookSize{32, 32};

// Of an image that has been squeezed to `lookSize`.
PerceptualHash lookOf(const Image& squeezed);

// The indexes of looks that resemble one another, directly or through others, in groups of two or more.
std::vector<std::vector<size_t>> groupNearDuplicates(const std::vector<PerceptualHash>& looks);

} // namespace burnish
