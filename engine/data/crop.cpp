#include "data/crop.h"

#include <algorithm>
#include <opencv2/imgproc.hpp>

namespace burnish {
namespace {

// Rounded to the nearest.
int64_t scaledBy(int64_t length, int64_t numerator, int64_t denominator) {
    return (2 * length * numerator + denominator) / (2 * denominator);
}

cv::Range rangeIn(int64_t reduced, int64_t full, int64_t start, int64_t length) {
    const int64_t first = std::min(scaledBy(start, reduced, full), reduced - 1);
    const int64_t end = std::clamp(scaledBy(start + length, reduced, full), first + 1, reduced);
    return {static_cast<int>(first), static_cast<int>(end)};
}

cv::Mat resized(const cv::Mat& kept, const Crop& crop) {
    cv::Mat scaled(static_cast<int>(crop.scaled.height), static_cast<int>(crop.scaled.width), kept.type());
    cv::resize(kept, scaled, scaled.size(), 0, 0, scaled.total() < kept.total() ? cv::INTER_AREA : cv::INTER_CUBIC);
    if (crop.mirrored)
        cv::flip(scaled, scaled, 1);
    return scaled;
}

// Premultiplied meanwhile, so that colours that the file hides neither bleed into the edges nor reach a model.
cv::Mat resizedWithAlpha(const cv::Mat& kept, const Crop& crop) {
    cv::Mat premultiplied;
    cv::cvtColor(kept, premultiplied, cv::COLOR_RGBA2mRGBA);
    cv::Mat straight;
    cv::cvtColor(resized(premultiplied, crop), straight, cv::COLOR_mRGBA2RGBA);
    return straight;
}

} // namespace

Crop cropToCover(Size image, Size scaled, double position) {
    const Size kept{std::clamp<int64_t>(scaledBy(image.height, scaled.width, scaled.height), 1, image.width),
                    std::clamp<int64_t>(scaledBy(image.width, scaled.height, scaled.width), 1, image.height)};
    const auto offsetFor = [&](int64_t excess) { return static_cast<int64_t>(position * static_cast<double>(excess)); };
    return {offsetFor(image.width - kept.width), offsetFor(image.height - kept.height), kept, scaled};
}

Image applyCrop(const Image& reduced, Size full, const Crop& crop) {
    const auto keptOf = [&](const std::vector<uint8_t>& bytes, int channels) {
        const cv::Mat whole = cv::Mat(bytes).reshape(channels, static_cast<int>(reduced.size.height));
        return whole(rangeIn(reduced.size.height, full.height, crop.top, crop.kept.height),
                     rangeIn(reduced.size.width, full.width, crop.left, crop.kept.width));
    };
    const auto bytesOf = [](const cv::Mat& pixels) { return std::vector<uint8_t>(pixels.datastart, pixels.dataend); };
    Image result{crop.scaled, bytesOf(resized(keptOf(reduced.rgb, 3), crop))};
    if (!reduced.rgba.empty())
        result.rgba = bytesOf(resizedWithAlpha(keptOf(reduced.rgba, 4), crop));
    return result;
}

Image cropToFit(const Image& image, Size size) {
    return applyCrop(image, image.size, cropToCover(image.size, size));
}

} // namespace burnish
