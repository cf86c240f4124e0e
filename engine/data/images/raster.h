#pragma once

#include "core/image.h"
#include "core/shared_library.h"

#include <array>
#include <functional>
#include <map>
#include <opencv2/core.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

// One decoder for each format. Each throws if any of the pixel data is missing.
namespace burnish {

// Decoded pixels and metadata, before colour conversion and rotation.
struct Raster {
    enum class Channels : std::uint8_t { Rgb, Rgba, Cmyk }; // 8 bits each. Grey is spread over red, green and blue.

    cv::Mat pixels;
    Channels channels = Channels::Rgb;
    Size size;           // As stored, even if `pixels` has been reduced.
    int orientation = 1; // The Exif orientation, not yet applied.
    std::string profile; // ICC.
    std::map<std::string, std::string> text;

    // Throws if it is over the pixel limit.
    void setSize(int64_t width, int64_t height);
    void allocate(Channels kind);
    Size uprightSize() const { return orientation > 4 ? Size{size.height, size.width} : size; }
    // With or without the "Exif" that starts it in a JPEG.
    void readExif(std::string_view exif);
};

// The message follows the file's name: "is empty".
struct Undecodable : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline constexpr const char* truncatedMessage = "is cut short";
inline constexpr const char* onlyHdrMessage = "holds only HDR, which has no standard conversion to sRGB";
Undecodable damaged(std::string_view detail);

// A JPEG is decoded at a half, a quarter or an eighth if `minScale` allows it, which saves most of the work.
Raster decodeJpeg(std::string_view bytes, const std::function<double(Size orientedSize)>& minScale);
Raster decodePng(std::string_view bytes);
Raster decodeWebp(std::string_view bytes);
Raster decodeTiff(std::string_view bytes);
Raster decodeHeif(std::string_view bytes); // HEIC and AVIF.
Raster decodeJxl(std::string_view bytes);
Raster decodeBmp(std::string_view bytes);
Raster decodeGif(std::string_view bytes);

const Library& jxlPlugin(); // Loaded by the first call.

// Gives RGB or RGBA. Without a matching ICC profile, RGB is assumed to be sRGB, and CMYK is converted naively.
void convertToSrgb(Raster& raster);

// An ICC profile with sRGB's curve. `chromaticities` holds the x and y of white, red, green and blue.
std::string profileWith(const std::array<double, 8>& chromaticities);

// Applies the orientation, converts to sRGB and composites on white.
Image toImage(Raster raster, Transparency transparency);

} // namespace burnish
