#pragma once

#include <cstdint>
#include <vector>

namespace burnish {

struct Size {
    int64_t width = 0;
    int64_t height = 0;

    int64_t area() const { return width * height; }
    auto operator<=>(const Size&) const = default;
};

enum class Transparency : std::uint8_t { OnWhite, Kept };

// 8-bit sRGB, row by row with no padding.
struct Image {
    Size size;
    std::vector<uint8_t> rgb;  // On white, where it is transparent.
    std::vector<uint8_t> rgba; // Not premultiplied. Empty unless it has transparency, and that was kept.

    auto operator<=>(const Image&) const = default;
};

} // namespace burnish
