#include "core/installation.h"
#include "core/text.h"
#include "data/images/raster.h"

#include <algorithm>
#include <cmath>
#include <libheif/heif.h>
#include <memory>
#include <mutex>
#include <opencv2/imgproc.hpp>
#include <span>

namespace burnish {
namespace {

void check(const heif_error& error) {
    if (error.code == heif_error_Ok)
        return;
    if (error.subcode == heif_suberror_End_of_data)
        throw Undecodable(truncatedMessage);
    throw Undecodable(
        concat("is damaged, or not supported by libheif ", heif_get_version(), " (", trimmed(error.message), ")"));
}

// A packaged Burnish bundles libheif, with its plugins in a folder of its own.
void loadDecoders() {
    heif_init(nullptr);
    if (const fs::path bundled = pluginsFolder() / "heif"; isFolder(bundled))
        heif_load_plugins(bundled.c_str(), nullptr, nullptr, 0);
}

// A file has either an ICC profile or NCLX codes for its primaries and transfer function.
std::string profileOf(const heif_image_handle* handle) {
    std::string profile(heif_image_handle_get_raw_color_profile_size(handle), '\0');
    if (!profile.empty()) {
        check(heif_image_handle_get_raw_color_profile(handle, profile.data()));
        return profile;
    }
    heif_color_profile_nclx* found = nullptr;
    if (heif_image_handle_get_nclx_color_profile(handle, &found).code != heif_error_Ok)
        return "";
    const heif_color_profile_nclx nclx = *found;
    heif_nclx_color_profile_free(found);
    if (nclx.transfer_characteristics == heif_transfer_characteristic_ITU_R_BT_2100_0_PQ ||
        nclx.transfer_characteristics == heif_transfer_characteristic_ITU_R_BT_2100_0_HLG)
        throw Undecodable(onlyHdrMessage);
    if (nclx.color_primaries <= heif_color_primaries_unspecified) // sRGB's, or none.
        return "";
    return profileWith({nclx.color_primary_white_x, nclx.color_primary_white_y, nclx.color_primary_red_x,
                        nclx.color_primary_red_y, nclx.color_primary_green_x, nclx.color_primary_green_y,
                        nclx.color_primary_blue_x, nclx.color_primary_blue_y});
}

using HeifImage = std::unique_ptr<heif_image, decltype(&heif_image_release)>;

HeifImage decodeAs(const heif_image_handle* handle, heif_colorspace space, heif_chroma chroma) {
    heif_image* image = nullptr;
    check(heif_decode_image(handle, &image, space, chroma, nullptr));
    return {image, heif_image_release};
}

cv::Mat planeOf(heif_image* image, heif_channel channel, int type) {
    int stride = 0;
    uint8_t* plane = heif_image_get_plane(image, channel, &stride);
    return {heif_image_get_height(image, channel), heif_image_get_width(image, channel), type, plane,
            static_cast<size_t>(stride)};
}

// Limited range runs from 16 to 235, times 4 at 10 bits (ITU-T H.273).
cv::Mat inEightBits(heif_image* image, heif_channel channel, bool isLimited) {
    const int bits = heif_image_get_bits_per_pixel_range(image, channel);
    const double unit = std::ldexp(1, bits - 8);
    const double gain = 255 / (isLimited ? 219 * unit : 256 * unit - 1);
    cv::Mat levels;
    planeOf(image, channel, bits > 8 ? CV_16UC1 : CV_8UC1)
        .convertTo(levels, CV_8U, gain, isLimited ? -16 * unit * gain : 0);
    return levels;
}

cv::Mat greyAsRgba(const HeifImage& image) {
    heif_color_profile_nclx* nclx = nullptr;
    const bool isLimited =
        heif_image_get_nclx_color_profile(image.get(), &nclx).code == heif_error_Ok && nclx->full_range_flag == 0;
    heif_nclx_color_profile_free(nclx);
    cv::Mat rgba;
    cv::cvtColor(inEightBits(image.get(), heif_channel_Y, isLimited), rgba, cv::COLOR_GRAY2RGBA);
    if (heif_image_has_channel(image.get(), heif_channel_Alpha) != 0)
        cv::insertChannel(inEightBits(image.get(), heif_channel_Alpha, false), rgba, 3);
    return rgba;
}

// libheif's conversion ignores a monochrome image's limited range, so a grey result is decoded again as stored.
cv::Mat rgbaOf(const heif_image_handle* handle) {
    const HeifImage image = decodeAs(handle, heif_colorspace_RGB, heif_chroma_interleaved_RGBA);
    cv::Mat rgba = planeOf(image.get(), heif_channel_interleaved, CV_8UC4).clone();
    const auto isGrey = [](const cv::Vec4b& pixel) { return pixel[0] == pixel[1] && pixel[1] == pixel[2]; };
    if (std::ranges::all_of(std::span(rgba.ptr<cv::Vec4b>(), rgba.total()), isGrey)) {
        const HeifImage stored = decodeAs(handle, heif_colorspace_undefined, heif_chroma_undefined);
        if (heif_image_get_chroma_format(stored.get()) == heif_chroma_monochrome)
            return greyAsRgba(stored);
    }
    return rgba;
}

} // namespace

// libheif applies the container's rotation. Exif only repeats it, and is ignored.
Raster decodeHeif(std::string_view bytes) {
    static std::once_flag once;
    std::call_once(once, loadDecoders);
    const std::unique_ptr<heif_context, decltype(&heif_context_free)> file(heif_context_alloc(), heif_context_free);
    check(heif_context_read_from_memory_without_copy(file.get(), bytes.data(), bytes.size(), nullptr));
    heif_image_handle* handle = nullptr;
    check(heif_context_get_primary_image_handle(file.get(), &handle));
    const std::unique_ptr<heif_image_handle, decltype(&heif_image_handle_release)> handleOwner(
        handle, heif_image_handle_release);

    Raster raster{.profile = profileOf(handle)};
    raster.setSize(heif_image_handle_get_width(handle), heif_image_handle_get_height(handle));
    raster.pixels = rgbaOf(handle);
    raster.channels = Raster::Channels::Rgba;
    raster.setSize(raster.pixels.cols, raster.pixels.rows);
    if (heif_image_handle_is_premultiplied_alpha(handle) != 0)
        cv::cvtColor(raster.pixels, raster.pixels, cv::COLOR_mRGBA2RGBA);
    return raster;
}

} // namespace burnish
