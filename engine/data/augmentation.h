#pragma once

#include "core/rng_key.h"
#include "data/buckets.h"
#include "data/crop.h"
#include "data/dataset.h"

// Augmentation by flips, crops and caption variants. Each image has a fixed number of variants, so that all their
// latents and text embeddings can be cached.
namespace burnish {

size_t countCrops(const DatasetImage& image);
Crop cropOf(const DatasetImage& image, Size bucket, size_t variant);
// Unaugmented, at the largest resolution.
Crop cropOf(const DatasetImage& image, const Buckets& buckets);

size_t countCaptions(const DatasetImage& image, const CaptionSettings& settings);
std::string captionOf(const DatasetImage& image, const CaptionSettings& settings, size_t variant);

struct Variant {
    size_t crop = 0;
    size_t caption = 0;
};

Variant chooseVariant(const DatasetImage& image, const CaptionSettings& settings, RngKey rng);

// Decodes, crops and resizes. Throws if the file has changed since the scan.
Image prepareImage(const DatasetImage& image, const Crop& crop, Transparency transparency = Transparency::OnWhite);
// What a model that takes `ofModel` gets of this image. An alpha channel that serves as a mask is no transparency.
Transparency transparencyOf(const DatasetImage& image, Transparency ofModel);

} // namespace burnish
