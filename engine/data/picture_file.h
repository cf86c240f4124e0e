#pragma once

#include "data/crop.h"
#include "data/data_file.h"

#include <functional>
#include <map>

// The one decoder, shared by checks, thumbnails and training. It recognises the format by content.
namespace burnish {

using PngText = std::map<std::string, std::string>;

struct PictureFile {
    Picture picture;  // Upright, in sRGB, with transparency put on white.
    std::string hash; // Of the file's bytes.
    PngText text;
    Size size; // Upright and in full, whatever has been cut from `picture`.
};

PictureFile readPicture(const fs::path& path);
// A picture as a mask, in three equal channels. What is transparent has no brightness.
enum class Grey : std::uint8_t { Brightness, Opacity };
PictureFile readGrey(const DataFile& file, Grey what);

// Every byte is checked, but only as much detail is decoded as the crop needs.
PictureFile readCropped(const DataFile& file, const std::function<Crop(Size upright)>& chooseCrop);

// Changes when a library that the pixels pass through is upgraded.
const std::string& decoderVersions();

std::string encodePng(const Picture& picture, const PngText& text = {});
void writePng(const fs::path& path, const Picture& picture, const PngText& text);

} // namespace burnish
