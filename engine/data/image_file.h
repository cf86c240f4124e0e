#pragma once

#include "data/crop.h"
#include "data/data_file.h"

#include <functional>
#include <map>

// The one decoder, shared by checks, thumbnails and training. It recognises the format by content.
namespace burnish {

using PngText = std::map<std::string, std::string>;

struct ImageFile {
    Image image;      // Upright, in sRGB, with transparency put on white.
    std::string hash; // Of the file's bytes.
    PngText text;
    Size size; // Upright and in full, whatever has been cut from `image`.
};

ImageFile readImage(const fs::path& path);
// An image as a mask, in three equal channels. What is transparent has no brightness.
enum class Grey : std::uint8_t { Brightness, Opacity };
ImageFile readGrey(const DataFile& file, Grey what);

// Every byte is checked, but only as much detail is decoded as the crop needs.
ImageFile readCropped(const DataFile& file, const std::function<Crop(Size upright)>& chooseCrop);

// Changes when a library that the pixels pass through is upgraded.
const std::string& decoderVersions();

std::string encodePng(const Image& image, const PngText& text = {});
void writePng(const fs::path& path, const Image& image, const PngText& text);

} // namespace burnish
