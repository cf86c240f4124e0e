#pragma once

#include "core/image.h"

#include <array>
#include <cstddef>

namespace burnish {

// A pHash, which survives resizing and recompression.
struct PerceptualHash {
    uint64_t pattern = 0;              // The signs of the lowest 8 × 8 DCT coefficients.
    std::array<uint8_t, 48> colours{}; // The mean RGB of 4 × 4 patches.

    bool operator==(const PerceptualHash&) const = default;
};

inline constexpr Size perceptualHashSize{32, 32};

// `thumbnail` has been resized to `perceptualHashSize`.
PerceptualHash computePerceptualHash(const Image& thumbnail);

// Groups of two or more indexes whose hashes are similar, directly or transitively.
std::vector<std::vector<size_t>> groupNearDuplicates(const std::vector<PerceptualHash>& hashes);

} // namespace burnish
