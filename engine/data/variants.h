#pragma once

#include "core/rng_key.h"
#include "data/buckets.h"
#include "data/crop.h"
#include "data/dataset.h"

// An image is fed in one of a fixed number of ways, so that all of them can be cached. Variant 0 is the plain one.
namespace burnish {

size_t countCrops(const DatasetImage& image);
Crop cropOf(const DatasetImage& image, const Buckets& buckets, size_t variant = 0);

size_t countCaptions(const DatasetImage& image, const CaptionSettings& settings);
std::string captionOf(const DatasetImage& image, const CaptionSettings& settings, size_t variant);

struct Variant {
    size_t crop = 0;
    size_t caption = 0;
};

Variant drawVariant(const DatasetImage& image, const CaptionSettings& settings, RngKey draw);

// The pixels that the model gets. Refuses a file that is no longer the one that was checked.
Image prepareImage(const DatasetImage& image, const Crop& crop);

} // namespace burnish
