#pragma once

#include "data/crop.h"
#include "data/data_file.h"

#include <functional>
#include <map>

// Image decoding for scans, thumbnails and training. The format is detected from the content.
namespace burnish {

using PngText = std::map<std::string, std::string>;

struct ImageFile {
    Image image;      // Exif-rotated, and in sRGB.
    std::string hash; // Of the file's bytes.
    PngText text;
    Size size; // After Exif rotation, before any crop or resize.
};

ImageFile readImage(const fs::path& path); // With its transparency.
// Reads a mask, as three equal channels. Brightness is multiplied by alpha.
enum class MaskChannel : std::uint8_t { Brightness, Alpha };
ImageFile readMaskImage(const DataFile& file, MaskChannel channel);

// Validates the whole file, but decodes only at the resolution that the crop needs.
ImageFile readCropped(const DataFile& file, const std::function<Crop(Size orientedSize)>& chooseCrop,
                      Transparency transparency = Transparency::OnWhite);
// Shrinks the crop, or by default the whole image, until neither side is over `maxSide`.
Image readWithin(const DataFile& file, int64_t maxSide, const Crop& crop = {});

// For cache keys: changes when an image library is upgraded.
const std::string& decoderVersions();

std::string encodePng(const Image& image, const PngText& text = {});
void writePng(const fs::path& path, const Image& image, const PngText& text);

} // namespace burnish
