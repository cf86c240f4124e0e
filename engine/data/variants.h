#pragma once

#include "core/seeds.h"
#include "data/buckets.h"
#include "data/crop.h"
#include "data/dataset.h"

// A picture is fed in one of a fixed number of ways, so that all of them can be cached. Variant 0 is the plain one.
namespace burnish {

size_t countCrops(const DatasetPicture& picture);
Crop cropOf(const DatasetPicture& picture, const Buckets& buckets, size_t variant = 0);

size_t countCaptions(const DatasetPicture& picture, const CaptionSettings& settings);
std::string captionOf(const DatasetPicture& picture, const CaptionSettings& settings, size_t variant);

struct Variant {
    size_t crop = 0;
    size_t caption = 0;
};

Variant drawVariant(const DatasetPicture& picture, const CaptionSettings& settings, Draw draw);

// The pixels that the model gets. Refuses a file that is no longer the one that was checked.
Picture preparePicture(const DatasetPicture& picture, const Crop& crop);

} // namespace burnish
