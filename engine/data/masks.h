#pragma once

#include "data/crop.h"
#include "data/dataset.h"
#include "data/image_info_cache.h"

// Masked loss: finding, validating and loading each image's mask.
namespace burnish {

// An entry for ImageInfoCache, so that a mask is decoded again only if its file has changed.
struct CheckedMask {
    DataFile file;
    ImageInfo info;
};

// Finds and validates the image's mask, and sets `maskFile` and `maskHash`. An opaque alpha channel is no mask.
std::optional<CheckedMask> checkMask(DatasetImage& image, const ImageInfoCache& infoCache);

// Adds a note on images without a mask, and throws if a masked source has none at all.
void requireMasks(Dataset& dataset, const std::vector<DataSource>& sources);

// Grey, and white where the loss counts. Throws if the file has changed since the scan.
Image prepareMask(const DatasetImage& image, const Crop& crop);

} // namespace burnish
