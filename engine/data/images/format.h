#pragma once

#include <cstdint>
#include <string_view>

namespace burnish {

enum class ImageFormat : std::uint8_t { None, Jpeg, Png, Webp, Tiff, Bmp, Gif, Heif };

inline constexpr const char* imageFormatNames = "JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC or AVIF";
inline constexpr size_t signatureBytes = 64;

// From the first `signatureBytes` of a file.
ImageFormat imageFormatOf(std::string_view bytes);

} // namespace burnish
