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

// 8-bit sRGB, row by row with no padding.
struct Image {
    Size size;
    std::vector<uint8_t> rgb;

    bool operator==(const Image&) const = default;
};

} // namespace burnish
