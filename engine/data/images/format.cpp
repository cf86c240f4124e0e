#include "data/images/format.h"

#include "core/text.h"

#include <algorithm>
#include <array>

namespace burnish {
namespace {

using namespace std::string_view_literals;

bool matchesAt(std::string_view bytes, size_t offset, std::string_view magic) {
    return bytes.size() >= offset && bytes.substr(offset).starts_with(magic);
}

// Videos start with the same box, but name none of these brands.
bool isHeif(std::string_view bytes) {
    return matchesAt(bytes, 4, "ftyp") &&
           std::ranges::any_of(std::array{"heic", "heix", "mif1", "msf1", "avif", "avis"}, [&](const char* brand) {
               return bytes.substr(0, signatureBytes).find(brand) != std::string_view::npos;
           });
}

} // namespace

ImageFormat imageFormatOf(std::string_view bytes) {
    if (bytes.starts_with("\xFF\xD8\xFF"))
        return ImageFormat::Jpeg;
    if (bytes.starts_with("\x89PNG"))
        return ImageFormat::Png;
    if (bytes.starts_with("RIFF") && matchesAt(bytes, 8, "WEBP"))
        return ImageFormat::Webp;
    for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})
        if (bytes.starts_with(magic))
            return ImageFormat::Tiff;
    if (bytes.starts_with("BM") &&
        matchesAt(bytes, 15, "\0\0\0"sv)) // The header size's high bytes, since text may start with "BM".
        return ImageFormat::Bmp;
    if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a"))
        return ImageFormat::Gif;
    if (bytes.starts_with("\xFF\x0A") || bytes.starts_with("\0\0\0\x0CJXL \r\n\x87\n"sv)) // Bare, or in a container.
        return ImageFormat::Jxl;
    return isHeif(bytes) ? ImageFormat::Heif : ImageFormat::None;
}

std::string describeFailedDownload(std::string_view bytes) {
    const std::string start = asciiLower(std::string(bytes.substr(0, 256)));
    if (start.starts_with("version https://git-lfs"))
        return "is only a pointer to a file, which `git lfs pull` fetches";
    if (start.find("<html") != std::string::npos || start.find("<!doctype html") != std::string::npos)
        return "is a web page, as a failed download leaves";
    return bytes.empty() ? "is empty" : "";
}

} // namespace burnish
