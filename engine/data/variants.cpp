#include "data/variants.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "data/caption.h"
#include "data/picture_file.h"

#include <algorithm>
#include <array>

namespace burnish {
namespace {

constexpr std::array cropPlaces{0.5, 0.0, 0.25, 0.75, 1.0};
constexpr size_t tagOrders = 8;

size_t countLines(const DatasetPicture& picture) {
    return 1 + std::ranges::count(picture.text, '\n');
}

// The order depends on the text and not on the run's seed, so that runs share their cached captions.
std::string shuffled(const std::string& caption, size_t kept, size_t order) {
    std::vector<std::string> tags = tagsOf(caption);
    for (size_t place = kept + 1; place < tags.size(); ++place) {
        const Draw draw{static_cast<int64_t>(hash64(caption)), static_cast<int64_t>(order),
                        static_cast<int64_t>(place)};
        std::swap(tags[place], tags[kept + draw.bits(Purpose::TagOrder) % (place - kept + 1)]);
    }
    return join(tags, ", ");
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
    return countLines(picture) * (settings.shuffle ? tagOrders : 1) + (settings.dropout > 0 ? 1 : 0);
}

std::string captionOf(const DatasetPicture& picture, const CaptionSettings& settings, size_t variant) {
    if (settings.dropout > 0 && variant + 1 == countCaptions(picture, settings))
        return "";
    const size_t lines = countLines(picture);
    if (variant < lines)
        return picture.captions().at(variant);
    const std::string line =
        picture.text.empty() ? picture.treatment.fallback : split(picture.text, '\n').at(variant % lines);
    return DatasetPicture{.text = shuffled(line, settings.keepTags, variant / lines), .treatment = picture.treatment}
        .caption();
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
        throw badInput(concat(picture.file.path, " has changed since it was checked."),
                       "Start or resume again. If this comes back, save the picture again, so that it has a new time.");
    return std::move(file.picture);
}

} // namespace burnish
