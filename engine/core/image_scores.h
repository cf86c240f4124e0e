#pragma once

#include <optional>

namespace burnish {

// The similarity of a sample to its target image.
struct Scores {
    double psnr = 0;             // In dB, and at most 100.
    double ssim = 0;             // 1 for the same image.
    std::optional<double> lpips; // 0 for the same image.

    bool operator==(const Scores&) const = default;
};

} // namespace burnish
