#pragma once

#include <cstdint>
#include <string_view>

namespace burnish {

enum class PictureFormat : std::uint8_t { None, Jpeg, Png, Webp, Tiff, Bmp, Gif, Heif };

inline constexpr const char* pictureFormatNames = "JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC or AVIF";
inline constexpr size_t signatureBytes = 64;

// From the first `signatureBytes` of a file.
PictureFormat pictureFormatOf(std::string_view bytes);

} // namespace burnish
