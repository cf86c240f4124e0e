#include "data/references.h"

#include "core/client_files.h"
#include "core/text.h"
#include "data/augmentation.h"
#include "data/image_file.h"

#include <cmath>
#include <numeric>
#include <opencv2/imgproc.hpp>

namespace burnish {
namespace {

constexpr int64_t maxReferenceArea = 1024L * 1024; // As in diffusers' pipelines.

double areaRatio(int64_t area, Size size) {
    return static_cast<double>(area) / static_cast<double>(size.area());
}

double sumOf(const std::vector<double>& areas) {
    return std::reduce(areas.begin(), areas.end());
}

// The same part of an image that has been scaled from `from` pixels to `to`, as a start and a length.
std::pair<int64_t, int64_t> scaledSpan(int64_t start, int64_t length, int64_t from, int64_t to) {
    const int64_t first = std::min((2 * start * to + from) / (2 * from), to - 1);
    return {first, std::max<int64_t>(1, (2 * (start + length) * to + from) / (2 * from) - first)};
}

Crop standaloneCropOf(Size size, int64_t step) {
    const double scale = std::sqrt(std::min(1.0, areaRatio(maxReferenceArea, size)));
    const auto fitted = [&](int64_t side) {
        return std::max(step, static_cast<int64_t>(scale * static_cast<double>(side)) / step * step);
    };
    const Size scaled{fitted(size.width), fitted(size.height)};
    if (scale < 1 || scaled.width > size.width || scaled.height > size.height)
        return cropToCover(size, scaled);
    return {(size.width - scaled.width) / 2, (size.height - scaled.height) / 2, scaled, scaled};
}

std::vector<uint8_t> rgbaOf(const Image& image) {
    if (!image.rgba.empty())
        return image.rgba;
    cv::Mat opaque;
    cv::cvtColor(cv::Mat(image.rgb).reshape(3), opaque, cv::COLOR_RGB2RGBA);
    return {opaque.datastart, opaque.dataend};
}

DataFile referenceFile(const fs::path& file) {
    if (!isFile(toHostPath(file)))
        throw badInput(concat("There is no reference image at ", file, "."), "Check its path.");
    return DataFile::onDisk(toHostPath(file));
}

} // namespace

Size sizeWithin(Size shape, int64_t area, int64_t step) {
    const bool isTall = shape.height > shape.width;
    const double elongation = isTall ? 1 / aspectRatio(shape) : aspectRatio(shape);
    const int64_t shorter =
        std::max(step, static_cast<int64_t>(std::sqrt(static_cast<double>(area) / elongation) + 1e-6) / step * step);
    const int64_t wanted = step * std::lround(elongation * static_cast<double>(shorter) / static_cast<double>(step));
    const int64_t longer = std::max(step, std::min(wanted, area / shorter / step * step));
    return isTall ? Size{shorter, longer} : Size{longer, shorter};
}

Crop referenceCropOf(Size reference, Size target, const Crop& targetCrop, int64_t step) {
    if (!haveSameAspectRatio(reference, target)) {
        const int64_t area = std::min(reference.area(), targetCrop.scaled.area());
        Crop own = cropToCover(reference, sizeWithin(reference, area, step));
        own.mirrored = targetCrop.mirrored;
        return own;
    }
    const auto [left, width] = scaledSpan(targetCrop.left, targetCrop.kept.width, target.width, reference.width);
    const auto [top, height] = scaledSpan(targetCrop.top, targetCrop.kept.height, target.height, reference.height);
    return {left, top, {width, height}, targetCrop.scaled, targetCrop.mirrored};
}

Crop referenceCropOf(const DatasetImage& reference, const DatasetImage& target, const Crop& targetCrop,
                     const Buckets& buckets) {
    return referenceCropOf(reference.info.size, target.info.size, targetCrop, buckets.step());
}

std::string describeReferences(const DatasetImage& image, const Buckets& buckets) {
    std::vector<std::string> names;
    for (const DatasetImage& reference : image.references) {
        const Size size = referenceCropOf(reference, image, cropOf(image, buckets), buckets).scaled;
        names.push_back(haveSameAspectRatio(reference.info.size, image.info.size)
                            ? reference.file.name
                            : concat(reference.file.name, " (own shape, ", size.width, "×", size.height, ")"));
    }
    return join(names, ", ");
}

DatasetImage openReference(const fs::path& file) {
    DatasetImage reference{.file = referenceFile(file)};
    const ImageFile read = readCropped(reference.file, [](Size size) { return cropToCover(size, {1, 1}); });
    reference.info = {read.hash, read.size};
    return reference;
}

Image readReference(const fs::path& file, int64_t step, Transparency transparency) {
    return readCropped(
               referenceFile(file), [&](Size size) { return standaloneCropOf(size, step); }, transparency)
        .image;
}

Image sideBySide(std::span<const Image> images, int64_t height) {
    constexpr int64_t gap = 2;
    constexpr uint8_t grey = 128;
    std::vector<Image> fitted;
    int64_t width = -gap;
    for (const Image& image : images) {
        const Size scaled{std::clamp<int64_t>(image.size.width * height / image.size.height, 1, 8 * height), height};
        fitted.push_back(cropToFit(image, scaled));
        width += gap + scaled.width;
    }
    Image row{{width, height}, std::vector<uint8_t>(3 * width * height, grey)};
    if (std::ranges::any_of(fitted, [](const Image& each) { return !each.rgba.empty(); }))
        row.rgba = rgbaOf(row);
    for (int64_t left = 0; const Image& image : fitted) {
        const auto paste = [&](const std::vector<uint8_t>& from, std::vector<uint8_t>& to, int64_t channels) {
            for (int64_t line = 0; line < height; ++line)
                std::copy_n(from.begin() + channels * line * image.size.width, channels * image.size.width,
                            to.begin() + channels * (line * width + left));
        };
        paste(image.rgb, row.rgb, 3);
        if (!row.rgba.empty())
            paste(rgbaOf(image), row.rgba, 4);
        left += image.size.width + gap;
    }
    return row;
}

LargestExample largestExampleOf(const Dataset& dataset, const Recipe& recipe) {
    const Buckets buckets(recipe);
    const int64_t side = settled(recipe.resolution);
    LargestExample largest;
    const DatasetImage* wordiest = nullptr;
    for (const DatasetImage& image : dataset.images) {
        if (image.leftOut)
            continue;
        if (wordiest == nullptr || image.textOrFallback().size() > wordiest->textOrFallback().size())
            wordiest = &image;
        std::vector<double> areas;
        areas.reserve(image.references.size());
        for (const DatasetImage& reference : image.references)
            areas.push_back(areaRatio(referenceCropOf(reference, image, cropOf(image, buckets), buckets).scaled.area(),
                                      {side, side}));
        if (sumOf(areas) > sumOf(largest.referenceAreas))
            largest.referenceAreas = areas;
    }
    if (wordiest != nullptr)
        largest.caption = std::ranges::max(wordiest->captions(), {}, &std::string::size);
    return largest;
}

std::vector<Size> largestReferences(const Recipe& recipe, Size target, int64_t step) {
    std::vector<Size> sizes;
    for (const double share : recipe.largestExample.referenceAreas) {
        const int64_t area = std::llround(share * static_cast<double>(target.area()));
        const int64_t width = sizeWithin({1, 1}, area, step).width;
        sizes.push_back({width, (area + width * step - 1) / (width * step) * step});
    }
    return sizes;
}

std::vector<Size> largestSampleReferences(const Recipe& recipe, int64_t step) {
    size_t named = 0;
    for (const SamplePrompt& prompt : recipe.preview.prompts)
        named = std::max(named, prompt.references.size());
    const Size size = recipe.preview.largestSize();
    return static_cast<double>(named) > sumOf(recipe.largestExample.referenceAreas)
               ? std::vector(named, size)
               : largestReferences(recipe, size, step);
}

std::vector<Image> blankImages(const std::vector<Size>& sizes) {
    std::vector<Image> images;
    images.reserve(sizes.size());
    for (const Size size : sizes)
        images.push_back({size, std::vector<uint8_t>(3 * size.area())});
    return images;
}

} // namespace burnish
