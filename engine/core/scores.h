#pragma once

#include <optional>

namespace burnish {

// How like its target a picture is.
struct Scores {
    double psnr = 0;             // In dB, and at most 100.
    double ssim = 0;             // 1 for the same picture.
    std::optional<double> lpips; // 0 for the same picture.

    bool operator==(const Scores&) const = default;
};

} // namespace burnish
