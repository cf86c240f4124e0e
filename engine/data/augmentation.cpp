#include "data/augmentation.h"

#include "core/error.h"
#include "core/text.h"
#include "data/caption.h"
#include "data/image_file.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace burnish {
namespace {

constexpr std::array cropPositions{0.5, 0.0, 0.25, 0.75, 1.0};

// The least common multiple of the alternatives' counts, so that each is equally likely whatever its wildcards.
size_t commonExpansions(const DatasetImage& image, const std::vector<std::string>& alternatives) {
    constexpr size_t limit = 4096;
    size_t common = 1;
    for (const std::string& alternative : alternatives)
        common = std::min(std::lcm(common, image.expansionsOf(alternative)), limit);
    return common;
}

} // namespace

size_t countCrops(const DatasetImage& image) {
    return (image.imageSettings.flip ? 2 : 1) * (image.imageSettings.randomCrop ? cropPositions.size() : 1);
}

Crop cropOf(const DatasetImage& image, Size bucket, size_t variant) {
    const size_t flips = image.imageSettings.flip ? 2 : 1;
    Crop crop = cropToCover(image.info.size, bucket, cropPositions.at(variant / flips));
    crop.mirrored = variant % flips == 1;
    return crop;
}

Crop cropOf(const DatasetImage& image, const Buckets& buckets) {
    return cropOf(image, buckets.of(image.info.size), 0);
}

// With caption dropout, the last variant is the empty caption.
size_t countCaptions(const DatasetImage& image, const CaptionSettings& settings) {
    const std::vector<std::string> alternatives = image.alternatives();
    const bool variesTags = settings.shuffle || settings.tagDropout > 0;
    return alternatives.size() * commonExpansions(image, alternatives) * (variesTags ? tagVariants : 1) +
           (settings.dropout > 0 ? 1 : 0);
}

std::string captionOf(const DatasetImage& image, const CaptionSettings& settings, size_t variant) {
    if (settings.dropout > 0 && variant + 1 == countCaptions(image, settings))
        return "";
    const std::vector<std::string> alternatives = image.alternatives();
    const std::string& alternative = alternatives[variant % alternatives.size()];
    const size_t index = variant / alternatives.size();
    const size_t tagVariant = index / commonExpansions(image, alternatives);
    const std::string caption = image.expand(alternative, index % image.expansionsOf(alternative));
    return image.finalise(varyTags(caption, image.imageSettings.syntax, settings, tagVariant));
}

Variant chooseVariant(const DatasetImage& image, const CaptionSettings& settings, RngKey rng) {
    const size_t nonEmpty = countCaptions(image, settings) - (settings.dropout > 0 ? 1 : 0);
    const bool dropped = rng.uniform(Purpose::CaptionDropout) < settings.dropout;
    return {rng.bits(Purpose::CropVariant) % countCrops(image),
            dropped ? nonEmpty : rng.bits(Purpose::CaptionVariant) % nonEmpty};
}

Image prepareImage(const DatasetImage& image, const Crop& crop, Transparency transparency) {
    ImageFile file = readCropped(image.file, [&](Size) { return crop; }, transparencyOf(image, transparency));
    if (file.hash != image.info.hash)
        throw badInput(concat(image.file.path, " has changed since it was checked."), "Start or resume again.");
    return std::move(file.image);
}

Transparency transparencyOf(const DatasetImage& image, Transparency ofModel) {
    return image.imageSettings.masks == MaskSource::Alpha ? Transparency::OnWhite : ofModel;
}

} // namespace burnish
