#include "data/images/raster.h"

#include "core/text.h"

#include <libexif/exif-data.h>
#include <memory>

namespace burnish {
namespace {

constexpr int64_t maxPixels = 256'000'000;

cv::Mat onWhite(const cv::Mat& rgba) {
    cv::Mat rgb(rgba.size(), CV_8UC3);
    for (int row = 0; row < rgba.rows; ++row) {
        const auto* from = rgba.ptr<cv::Vec4b>(row);
        auto* to = rgb.ptr<cv::Vec3b>(row);
        for (int column = 0; column < rgba.cols; ++column)
            for (int channel = 0; channel < 3; ++channel)
                to[column][channel] =
                    static_cast<uint8_t>(255 - ((255 - from[column][channel]) * from[column][3] + 127) / 255);
    }
    return rgb;
}

bool isOpaque(const cv::Mat& rgba) {
    cv::Mat alpha;
    cv::extractChannel(rgba, alpha, 3);
    return cv::countNonZero(alpha != 255) == 0;
}

std::vector<uint8_t> uprightBytes(cv::Mat pixels, int orientation) {
    if (orientation > 4)
        pixels = pixels.t();
    std::vector<uint8_t> bytes(pixels.total() * pixels.elemSize());
    cv::Mat upright(pixels.size(), pixels.type(), bytes.data());
    if (const int mirrors = (orientation - 1) % 4; mirrors == 0)
        pixels.copyTo(upright);
    else
        cv::flip(pixels, upright, std::array{1, -1, 0}.at(mirrors - 1)); // Left to right, both ways, top to bottom.
    return bytes;
}

} // namespace

void Raster::setSize(int64_t width, int64_t height) {
    if (width <= 0 || height <= 0)
        throw damaged("it has no size");
    if (width > maxPixels / height)
        throw Undecodable(concat("is ", width, " × ", height, ", over the limit of 256 megapixels"));
    size = {width, height};
}

void Raster::allocate(Channels kind) {
    channels = kind;
    pixels.create(static_cast<int>(size.height), static_cast<int>(size.width),
                  kind == Channels::Rgb ? CV_8UC3 : CV_8UC4);
}

void Raster::readExif(std::string_view exif) {
    constexpr std::string_view mark("Exif\0\0", 6);
    const std::string block = concat(exif.starts_with(mark) ? "" : mark, exif);
    const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
        exif_data_new_from_data(reinterpret_cast<const uint8_t*>(block.data()), static_cast<unsigned>(block.size())),
        exif_data_unref);
    // The other directories describe the thumbnail.
    const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
    if (entry == nullptr || entry->size < 2)
        return;
    const ExifByteOrder order = exif_data_get_byte_order(data.get());
    const uint32_t value = entry->size == 4 ? exif_get_long(entry->data, order) : exif_get_short(entry->data, order);
    if (value >= 1 && value <= 8)
        orientation = static_cast<int>(value);
}

Undecodable damaged(std::string_view detail) {
    return Undecodable{concat("is damaged (", trimmed(detail), ")")};
}

Image toImage(Raster raster, Transparency transparency) {
    convertToSrgb(raster);
    cv::Mat& pixels = raster.pixels;
    Image image{raster.orientation > 4 ? Size{pixels.rows, pixels.cols} : Size{pixels.cols, pixels.rows}};
    if (raster.channels == Raster::Channels::Rgba) {
        if (transparency == Transparency::Kept && !isOpaque(pixels))
            image.rgba = uprightBytes(pixels, raster.orientation);
        pixels = onWhite(pixels);
    }
    image.rgb = uprightBytes(std::move(pixels), raster.orientation);
    return image;
}

} // namespace burnish
