#include "data/image_file.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/shared_library.h"
#include "core/text.h"
#include "data/images/format.h"
#include "data/images/raster.h"

#include <QImageReader>
#include <QLoggingCategory>
#include <mutex>
#include <opencv2/imgproc.hpp>
#include <set>

namespace burnish {
namespace {

constexpr uint64_t maxFileBytes = 1024UL * 1024 * 1024;
// libjpeg's DCT scaling is crude, so this much of the downscaling is left to cv::resize.
constexpr double decodeOversampling = 1.25;

void configureLibraries() {
    static std::once_flag once;
    std::call_once(once, [] {
        QImageReader::setAllocationLimit(0);                       // Raster::setSize has the limit.
        QLoggingCategory::setFilterRules("qt.gui.imageio*=false"); // Burnish reports the errors itself.
        cv::setNumThreads(0);                                      // Its thread pool would compete with ours.
    });
}

Raster decode(std::string_view bytes, const std::function<double(Size)>& minScale) {
    switch (imageFormatOf(bytes)) {
    case ImageFormat::Jpeg:
        return decodeJpeg(bytes, minScale);
    case ImageFormat::Png:
        return decodePng(bytes);
    case ImageFormat::Webp:
        return decodeWebp(bytes);
    case ImageFormat::Tiff:
        return decodeTiff(bytes);
    case ImageFormat::Bmp:
        return decodeBmp(bytes);
    case ImageFormat::Gif:
        return decodeGif(bytes);
    case ImageFormat::Heif:
        return decodeHeif(bytes);
    case ImageFormat::Jxl:
        return decodeJxl(bytes);
    case ImageFormat::None:
        break;
    }
    const std::string cause = describeFailedDownload(bytes);
    throw Undecodable(cause.empty() ? concat("is not a ", imageFormatNames, " image") : cause);
}

// A mask's values are weights, so no colour profile applies.
void convertToMask(Raster& raster, MaskChannel channel) {
    cv::Mat grey(raster.pixels.size(), CV_8UC1, 255);
    if (raster.channels == Raster::Channels::Cmyk)
        convertToSrgb(raster);
    if (raster.channels == Raster::Channels::Rgba)
        cv::extractChannel(raster.pixels, grey, 3);
    if (channel == MaskChannel::Brightness) {
        cv::Mat brightness;
        cv::cvtColor(raster.pixels, brightness, cv::COLOR_RGB2GRAY);
        cv::multiply(grey, brightness, grey, 1.0 / 255);
    }
    cv::cvtColor(grey, raster.pixels, cv::COLOR_GRAY2RGB);
    raster.channels = Raster::Channels::Rgb;
    raster.profile.clear();
}

ImageFile read(const DataFile& file, const std::function<double(Size)>& minScale, Transparency transparency,
               std::optional<MaskChannel> grey = {}) {
    configureLibraries();
    const std::string bytes = file.read(maxFileBytes);
    try {
        Raster raster = decode(bytes, minScale);
        if (grey)
            convertToMask(raster, *grey);
        ImageFile result{
            .hash = Hasher().add(bytes).hex(), .text = std::move(raster.text), .size = raster.uprightSize()};
        result.image = toImage(std::move(raster), transparency);
        return result;
    } catch (const Undecodable& cause) {
        throw badInput(concat(file.path, " ", cause.what(), "."), "Replace it with a good PNG or JPEG, or remove it.");
    }
}

} // namespace

ImageFile readImage(const fs::path& path) {
    return read({.path = path}, [](Size) { return 1.0; }, Transparency::Kept);
}

ImageFile readMaskImage(const DataFile& file, MaskChannel channel) {
    return read(file, [](Size) { return 1.0; }, Transparency::OnWhite, channel);
}

ImageFile readCropped(const DataFile& file, const std::function<Crop(Size orientedSize)>& chooseCrop,
                      Transparency transparency) {
    const auto minScale = [&](Size orientedSize) {
        const Crop crop = chooseCrop(orientedSize);
        return decodeOversampling * static_cast<double>(crop.scaled.width) / static_cast<double>(crop.kept.width);
    };
    ImageFile result = read(file, minScale, transparency);
    result.image = applyCrop(result.image, result.size, chooseCrop(result.size));
    return result;
}

Image readWithin(const DataFile& file, int64_t maxSide, const Crop& crop) {
    const auto shrink = [&](Size size) {
        Crop chosen = crop == Crop() ? Crop{.kept = size, .scaled = size} : crop;
        const int64_t longer = std::max({chosen.scaled.width, chosen.scaled.height, maxSide});
        const auto side = [&](int64_t pixels) { return std::max<int64_t>(1, pixels * maxSide / longer); };
        chosen.scaled = {side(chosen.scaled.width), side(chosen.scaled.height)};
        return chosen;
    };
    return readCropped(file, shrink).image;
}

const std::string& decoderVersions() {
    static const std::string versions = [] {
        jxlPlugin(); // So that libjxl counts, whether or not it has been needed yet.
        std::set<std::string> stamps;
        for (const fs::path& path : loadedLibraries())
            for (const char* name : {"libheif.", "libjpeg.", "libjxl.", "liblcms2.", "libopencv_imgproc.", "libpng",
                                     "libtiff.", "libwebp."})
                if (path.filename().string().starts_with(name))
                    stamps.insert(concat(name, stampOf(path).bytes, " ", stampOf(path).modified));
        return join(stamps, " ");
    }();
    return versions;
}

void writePng(const fs::path& path, const Image& image, const PngText& text) {
    writeDurably(path, encodePng(image, text));
}

} // namespace burnish
