#pragma once

#include "core/files.h"
#include "core/picture.h"

#include <map>

// The one decoder, shared by thumbnails and training.
namespace burnish {

using PngText = std::map<std::string, std::string>;

struct PictureFile {
    Picture picture;  // Upright, in sRGB, with transparency put on white.
    std::string hash; // Of the file's bytes.
    PngText text;
};

// Recognises the format by content, whatever the extension.
PictureFile readPicture(const fs::path& path);
void writePng(const fs::path& path, const Picture& picture, const PngText& text);

// Scales the picture to cover `size`, and keeps the middle.
Picture cropToFit(const Picture& picture, Size size);

} // namespace burnish
