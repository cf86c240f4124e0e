#include "data/variants.h"

#include "core/error.h"
#include "core/text.h"
#include "data/caption.h"
#include "data/image_file.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace burnish {
namespace {

constexpr std::array cropPlaces{0.5, 0.0, 0.25, 0.75, 1.0};
constexpr size_t tagOrders = 8;

// A multiple of each alternative's count, so that all are as likely, however many wildcards they hold.
size_t commonExpansions(const DatasetImage& image, const std::vector<std::string>& alternatives) {
    constexpr size_t most = 4096;
    size_t common = 1;
    for (const std::string& alternative : alternatives)
        common = std::min(std::lcm(common, image.expansionsOf(alternative)), most);
    return common;
}

} // namespace

size_t countCrops(const DatasetImage& image) {
    return (image.treatment.flip ? 2 : 1) * (image.treatment.randomCrop ? cropPlaces.size() : 1);
}

Crop cropOf(const DatasetImage& image, const Buckets& buckets, size_t variant) {
    const size_t mirrorings = image.treatment.flip ? 2 : 1;
    Crop crop = cropToCover(image.facts.size, buckets.of(image.facts.size), cropPlaces.at(variant / mirrorings));
    crop.mirrored = variant % mirrorings == 1;
    return crop;
}

// The last is the empty caption of dropout.
size_t countCaptions(const DatasetImage& image, const CaptionSettings& settings) {
    const std::vector<std::string> alternatives = image.alternatives();
    return alternatives.size() * commonExpansions(image, alternatives) * (settings.shuffle ? tagOrders : 1) +
           (settings.dropout > 0 ? 1 : 0);
}

std::string captionOf(const DatasetImage& image, const CaptionSettings& settings, size_t variant) {
    if (settings.dropout > 0 && variant + 1 == countCaptions(image, settings))
        return "";
    const std::vector<std::string> alternatives = image.alternatives();
    const std::string& alternative = alternatives[variant % alternatives.size()];
    const size_t turn = variant / alternatives.size();
    const size_t order = turn / commonExpansions(image, alternatives);
    const std::string caption = image.expand(alternative, turn % image.expansionsOf(alternative));
    return image.complete(order == 0 ? caption
                                     : shuffleTags(caption, image.treatment.syntax, settings.keepTags, order));
}

Variant drawVariant(const DatasetImage& image, const CaptionSettings& settings, RngKey draw) {
    const size_t worded = countCaptions(image, settings) - (settings.dropout > 0 ? 1 : 0);
    const bool dropped = draw.uniform(Purpose::CaptionDropout) < settings.dropout;
    return {draw.bits(Purpose::CropVariant) % countCrops(image),
            dropped ? worded : draw.bits(Purpose::CaptionVariant) % worded};
}

Image prepareImage(const DatasetImage& image, const Crop& crop) {
    ImageFile file = readCropped(image.file, [&](Size) { return crop; });
    if (file.hash != image.facts.hash)
        throw badInput(concat(image.file.path, " has changed since it was checked."), "Start or resume again.");
    return std::move(file.image);
}

} // namespace burnish
