#include "data/variants.h"

#include "core/error.h"
#include "core/text.h"
#include "data/caption.h"
#include "data/picture_file.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace burnish {
namespace {

constexpr std::array cropPlaces{0.5, 0.0, 0.25, 0.75, 1.0};
constexpr size_t tagOrders = 8;

// A multiple of each alternative's count, so that all are as likely, however many wildcards they hold.
size_t commonExpansions(const DatasetPicture& picture, const std::vector<std::string>& alternatives) {
    constexpr size_t most = 4096;
    size_t common = 1;
    for (const std::string& alternative : alternatives)
        common = std::min(std::lcm(common, picture.expansionsOf(alternative)), most);
    return common;
}

} // namespace

size_t countCrops(const DatasetPicture& picture) {
    return (picture.treatment.flip ? 2 : 1) * (picture.treatment.randomCrop ? cropPlaces.size() : 1);
}

Crop cropOf(const DatasetPicture& picture, const Buckets& buckets, size_t variant) {
    const size_t mirrorings = picture.treatment.flip ? 2 : 1;
    Crop crop = cropToCover(picture.facts.size, buckets.of(picture.facts.size), cropPlaces.at(variant / mirrorings));
    crop.mirrored = variant % mirrorings == 1;
    return crop;
}

// The last is the empty caption of dropout.
size_t countCaptions(const DatasetPicture& picture, const CaptionSettings& settings) {
    const std::vector<std::string> alternatives = picture.alternatives();
    return alternatives.size() * commonExpansions(picture, alternatives) * (settings.shuffle ? tagOrders : 1) +
           (settings.dropout > 0 ? 1 : 0);
}

std::string captionOf(const DatasetPicture& picture, const CaptionSettings& settings, size_t variant) {
    if (settings.dropout > 0 && variant + 1 == countCaptions(picture, settings))
        return "";
    const std::vector<std::string> alternatives = picture.alternatives();
    const std::string& alternative = alternatives[variant % alternatives.size()];
    const size_t turn = variant / alternatives.size();
    const size_t order = turn / commonExpansions(picture, alternatives);
    const std::string caption = picture.expand(alternative, turn % picture.expansionsOf(alternative));
    return picture.complete(order == 0 ? caption
                                       : shuffleTags(caption, picture.treatment.syntax, settings.keepTags, order));
}

Variant drawVariant(const DatasetPicture& picture, const CaptionSettings& settings, Draw draw) {
    const size_t worded = countCaptions(picture, settings) - (settings.dropout > 0 ? 1 : 0);
    const bool dropped = draw.uniform(Purpose::CaptionDropout) < settings.dropout;
    return {draw.bits(Purpose::CropVariant) % countCrops(picture),
            dropped ? worded : draw.bits(Purpose::CaptionVariant) % worded};
}

Picture preparePicture(const DatasetPicture& picture, const Crop& crop) {
    PictureFile file = readCropped(picture.file, [&](Size) { return crop; });
    if (file.hash != picture.facts.hash)
        throw badInput(concat(picture.file.path, " has changed since it was checked."), "Start or resume again.");
    return std::move(file.picture);
}

} // namespace burnish
