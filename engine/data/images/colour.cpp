#include "data/images/raster.h"

#include <lcms2.h>
#include <memory>
#include <numeric>

namespace burnish {
namespace {

using Profile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;
using Transform = std::unique_ptr<void, decltype(&cmsDeleteTransform)>;

Profile srgb() {
    return {cmsCreate_sRGBProfile(), cmsCloseProfile};
}

struct Conversion {
    std::string profile;
    Raster::Channels channels = Raster::Channels::Rgb;
    bool fromGrey = false;
    Transform transform{nullptr, cmsDeleteTransform};
};

Conversion createConversion(const Raster& raster) {
    Conversion conversion{raster.profile, raster.channels};
    const Profile source(cmsOpenProfileFromMem(raster.profile.data(), static_cast<uint32_t>(raster.profile.size())),
                         cmsCloseProfile);
    if (!source)
        return conversion;
    uint32_t from = TYPE_RGB_8;
    uint32_t to = TYPE_RGB_8;
    conversion.fromGrey = cmsGetColorSpace(source.get()) == cmsSigGrayData && raster.channels != Raster::Channels::Cmyk;
    if (conversion.fromGrey)
        from = TYPE_GRAY_8;
    else if (raster.channels == Raster::Channels::Cmyk)
        from = TYPE_CMYK_8;
    else if (raster.channels == Raster::Channels::Rgba)
        from = to = TYPE_RGBA_8;
    conversion.transform.reset(cmsCreateTransform(source.get(), from, srgb().get(), to, INTENT_PERCEPTUAL, 0));
    return conversion;
}

// Creating a transform can cost more than applying it, and a dataset's images mostly share one profile.
const Conversion& conversionFor(const Raster& raster) {
    thread_local Conversion last;
    if (last.profile != raster.profile || last.channels != raster.channels)
        last = createConversion(raster);
    return last;
}

void applyToGrey(const Transform& transform, cv::Mat& pixels) {
    std::array<uint8_t, 256> levels{};
    std::iota(levels.begin(), levels.end(), 0);
    cv::Mat colours(1, 256, CV_8UC3);
    cmsDoTransform(transform.get(), levels.data(), colours.data, 256);
    cv::Mat table(1, 256, pixels.type());
    for (int level = 0; level < 256; ++level)
        for (int channel = 0; channel < table.channels(); ++channel)
            table.ptr(0, level)[channel] = channel < 3 ? colours.ptr(0, level)[1] : levels.at(level);
    cv::LUT(pixels, table, pixels);
}

cv::Mat cmykToRgb(const cv::Mat& cmyk, const Transform& transform) {
    cv::Mat rgb(cmyk.size(), CV_8UC3);
    if (transform) {
        cmsDoTransform(transform.get(), cmyk.data, rgb.data, static_cast<uint32_t>(cmyk.total()));
        return rgb;
    }
    std::vector<cv::Mat> inverted;
    cv::split(~cmyk, inverted);
    const cv::Mat black = inverted.back();
    inverted.pop_back();
    for (cv::Mat& channel : inverted)
        cv::multiply(channel, black, channel, 1.0 / 255);
    cv::merge(inverted, rgb);
    return rgb;
}

} // namespace

void convertToSrgb(Raster& raster) {
    const Conversion& conversion = conversionFor(raster);
    cv::Mat& pixels = raster.pixels;
    if (raster.channels == Raster::Channels::Cmyk) {
        pixels = cmykToRgb(pixels, conversion.transform);
        raster.channels = Raster::Channels::Rgb;
    } else if (conversion.transform && conversion.fromGrey) {
        applyToGrey(conversion.transform, pixels);
    } else if (conversion.transform) {
        cmsDoTransform(conversion.transform.get(), pixels.data, pixels.data, static_cast<uint32_t>(pixels.total()));
    }
}

std::string profileWith(const std::array<double, 8>& chromaticities) {
    const auto colour = [&](size_t index) {
        return cmsCIExyY{chromaticities.at(2 * index), chromaticities.at(2 * index + 1), 1};
    };
    const cmsCIExyY white = colour(0);
    const cmsCIExyYTRIPLE primaries{colour(1), colour(2), colour(3)};
    const Profile model = srgb();
    auto* curve = static_cast<cmsToneCurve*>(cmsReadTag(model.get(), cmsSigRedTRCTag));
    const Profile profile(cmsCreateRGBProfile(&white, &primaries, std::array{curve, curve, curve}.data()),
                          cmsCloseProfile);
    uint32_t size = 0;
    if (!profile || cmsSaveProfileToMem(profile.get(), nullptr, &size) == 0)
        return "";
    std::string bytes(size, '\0');
    cmsSaveProfileToMem(profile.get(), bytes.data(), &size);
    return bytes;
}

} // namespace burnish
