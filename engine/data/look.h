#pragma once

#include "core/picture.h"

#include <array>
#include <cstddef>

namespace burnish {

// What survives when a picture is resized or saved again.
struct Look {
    uint64_t pattern = 0;              // The signs of its coarsest waves: a perceptual hash.
    std::array<uint8_t, 48> colours{}; // Of 4 × 4 patches.

    bool operator==(const Look&) const = default;
};

inline constexpr Size lookSize{32, 32};

// Of a picture that has been squeezed to `lookSize`.
Look lookOf(const Picture& squeezed);

// The indexes of looks that resemble one another, directly or through others, in groups of two or more.
std::vector<std::vector<size_t>> groupNearDuplicates(const std::vector<Look>& looks);

} // namespace burnish
