#pragma once

#include "core/image.h"

#include <functional>
#include <map>
#include <opencv2/core.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

// One decoder for each format. Each refuses a file of which any part of the image is missing.
namespace burnish {

// Pixels as a file stores them, with what it says about them.
struct Raster {
    enum class Channels : std::uint8_t { Rgb, Rgba, Cmyk }; // 8 bits each. Grey is spread over red, green and blue.

    cv::Mat pixels;
    Channels channels = Channels::Rgb;
    Size size;           // As stored, even if `pixels` has been reduced.
    int orientation = 1; // Exif's number for the turn that is still to be made.
    std::string profile; // ICC.
    std::map<std::string, std::string> text;

    // Refuses a size over the limit.
    void setSize(int64_t width, int64_t height);
    void allocate(Channels kind);
    Size uprightSize() const { return orientation > 4 ? Size{size.height, size.width} : size; }
    // With or without the "Exif" that starts it in a JPEG.
    void readExif(std::string_view exif);
};

// Its message goes on from the file's name: "is empty".
struct Undecodable : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline constexpr const char* cutShort = "is cut short";
Undecodable damaged(std::string_view detail);

// A JPEG is decoded at a half, a quarter or an eighth if `leastScale` allows it, which saves most of the work.
Raster decodeJpeg(std::string_view bytes, const std::function<double(Size upright)>& leastScale);
Raster decodePng(std::string_view bytes);
Raster decodeWebp(std::string_view bytes);
Raster decodeTiff(std::string_view bytes);
Raster decodeHeif(std::string_view bytes); // HEIC and AVIF.
Raster decodeBmp(std::string_view bytes);
Raster decodeGif(std::string_view bytes);

// Upright, in sRGB, with transparency put on white.
Image develop(Raster raster);

} // namespace burnish
