#pragma once

#include <cstdint>

namespace burnish {

// These numbers enter the hash: changing one changes every run.
enum class Purpose : std::uint8_t {
    Order = 1,
    Time = 2,
    Noise = 3,
    CaptionDropout = 4,
    AdapterInit = 5,
    CaptionVariant = 6,
    CropVariant = 7,
    TagOrder = 8,
    OrderStart = 9,
    NoiseOffset = 10,
    WeightInit = 11,
    AdapterDropout = 12,
    RegularisationImage = 13,
    TagDropout = 14,
    ShareRounding = 15,
    MultiresNoise = 16,
    InputPerturbation = 17,
};

// The key of a counter-based RNG: each value is a hash of (seed, step, index, purpose). There is no generator state to
// save or disturb.
struct RngKey {
    int64_t seed = 0;
    int64_t step = 0;
    int64_t index = 0;

    uint64_t bits(Purpose purpose) const;
    double uniform(Purpose purpose) const; // In [0, 1).
};

} // namespace burnish
