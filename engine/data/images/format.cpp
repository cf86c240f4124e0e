#include "data/images/format.h"

#include <algorithm>
#include <array>

namespace burnish {
namespace {

using namespace std::string_view_literals;

bool holdsAt(std::string_view bytes, size_t place, std::string_view mark) {
    return bytes.size() >= place && bytes.substr(place).starts_with(mark);
}

// Videos start with the same box, but name none of these brands.
bool isHeif(std::string_view bytes) {
    return holdsAt(bytes, 4, "ftyp") &&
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
    if (bytes.starts_with("RIFF") && holdsAt(bytes, 8, "WEBP"))
        return ImageFormat::Webp;
    for (const std::string_view mark : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})
        if (bytes.starts_with(mark))
            return ImageFormat::Tiff;
    if (bytes.starts_with("BM") &&
        holdsAt(bytes, 15, "\0\0\0"sv)) // The header's small size, since a text may start so.
        return ImageFormat::Bmp;
    if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a"))
        return ImageFormat::Gif;
    return isHeif(bytes) ? ImageFormat::Heif : ImageFormat::None;
}

} // namespace burnish
