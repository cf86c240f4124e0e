#include "core/text.h"
#include "data/images/raster.h"

#include <array>
#include <cstring>
#include <memory>
#include <mutex>
#include <opencv2/imgproc.hpp>
#include <sstream>
#include <tiffio.h>
#include <tiffio.hxx>

namespace burnish {
namespace {

// Replaces libtiff's CMYK conversion, which ignores ICC profiles.
void copyCmyk(TIFFRGBAImage* image, uint32_t* to, uint32_t, uint32_t, uint32_t width, uint32_t height, int32_t fromSkip,
              int32_t toSkip, uint8_t* from) { // NOLINT(readability-non-const-parameter): libtiff's signature.
    const ptrdiff_t samples = image->samplesperpixel;
    for (uint32_t row = 0; row < height; ++row, to += toSkip, from += fromSkip * samples)
        for (uint32_t column = 0; column < width; ++column, ++to, from += samples)
            std::memcpy(to, from, sizeof *to);
}

} // namespace

// The first page.
Raster decodeTiff(std::string_view bytes) {
    static std::once_flag once;
    std::call_once(once, [] { // Burnish reports the errors itself.
        TIFFSetErrorHandler(nullptr);
        TIFFSetWarningHandler(nullptr);
    });
    std::istringstream stream{std::string(bytes)};
    const std::unique_ptr<TIFF, decltype(&TIFFClose)> file(TIFFStreamOpen("", &stream), TIFFClose);
    if (!file)
        throw Undecodable("is cut short or damaged");
    TIFFRGBAImage image{};
    if (std::array<char, 1024> reason{}; TIFFRGBAImageBegin(&image, file.get(), 1, reason.data()) == 0)
        throw Undecodable(concat("is a kind of TIFF that cannot be read (", reason.data(), ")"));
    const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> owner(&image, TIFFRGBAImageEnd);
    if (image.photometric == PHOTOMETRIC_CIELAB) // libtiff gives it a yellow cast.
        throw Undecodable("is in Lab colours, which cannot be read");

    Raster raster;
    raster.setSize(image.width, image.height);
    raster.orientation = std::clamp<int>(image.orientation, 1, 8);
    image.orientation = image.req_orientation = ORIENTATION_TOPLEFT; // libtiff would flip, but not rotate.
    const bool isCmyk = image.photometric == PHOTOMETRIC_SEPARATED && image.isContig != 0;
    if (isCmyk)
        image.put.contig = copyCmyk;
    raster.allocate(isCmyk ? Raster::Channels::Cmyk : Raster::Channels::Rgba);
    if (TIFFRGBAImageGet(&image, raster.pixels.ptr<uint32_t>(), image.width, image.height) == 0)
        throw Undecodable("is cut short or damaged");
    // libtiff premultiplies colour by alpha, but not grey.
    if (!isCmyk &&
        (image.alpha == EXTRASAMPLE_ASSOCALPHA || (image.alpha != 0 && image.photometric == PHOTOMETRIC_RGB)))
        cv::cvtColor(raster.pixels, raster.pixels, cv::COLOR_mRGBA2RGBA);

    uint32_t size = 0;
    if (const char* profile = nullptr; TIFFGetField(file.get(), TIFFTAG_ICCPROFILE, &size, &profile) != 0)
        raster.profile.assign(profile, size);
    return raster;
}

} // namespace burnish
