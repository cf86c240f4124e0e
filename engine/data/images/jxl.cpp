#include "core/installation.h"
#include "core/text.h"
#include "data/images/jxl_plugin.h"
#include "data/images/raster.h"

namespace burnish {

const Library& jxlPlugin() {
    static const Library plugin(pluginsFolder() / "libburnish_jxl.so", Library::Symbols::Checked);
    return plugin;
}

// libjxl applies the file's own orientation. Exif only repeats it, and is ignored.
Raster decodeJxl(std::string_view bytes) {
    if (!jxlPlugin().isLoaded())
        throw Undecodable(concat("is JPEG XL, whose decoder did not load (", jxlPlugin().problem(), ")"));
    Raster raster;
    const auto allocate = [&](Size size, bool hasAlpha) {
        raster.setSize(size.width, size.height);
        raster.allocate(hasAlpha ? Raster::Channels::Rgba : Raster::Channels::Rgb);
        return raster.pixels.data;
    };
    switch (jxlPlugin().function<decltype(burnishDecodeJxl)>("burnishDecodeJxl")(bytes, allocate, raster.profile)) {
    case JxlResult::Decoded:
        break;
    case JxlResult::Truncated:
        throw Undecodable(truncatedMessage);
    case JxlResult::Damaged:
        throw Undecodable("is damaged, or not supported by libjxl");
    case JxlResult::Hdr:
        throw Undecodable(onlyHdrMessage);
    case JxlResult::Cmyk:
        throw Undecodable("is a JPEG XL in CMYK, which cannot be read");
    }
    return raster;
}

} // namespace burnish
