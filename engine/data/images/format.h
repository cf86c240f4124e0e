#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace burnish {

enum class ImageFormat : std::uint8_t { None, Jpeg, Png, Webp, Tiff, Bmp, Gif, Heif, Jxl };

inline constexpr const char* imageFormatNames = "JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC, AVIF or JPEG XL";
inline constexpr size_t signatureBytes = 64;

// From the first `signatureBytes` of a file.
ImageFormat imageFormatOf(std::string_view bytes);

// What follows the file's name, such as "is empty". Empty if it is not what a failed download leaves.
std::string describeFailedDownload(std::string_view bytes);

} // namespace burnish
