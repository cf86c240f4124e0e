#pragma once

#include "data/checked_images.h"
#include "data/crop.h"
#include "data/dataset.h"

// Which parts of an image count in the loss.
namespace burnish {

// For CheckedImages, so that a mask is decoded again only when its file has changed.
struct CheckedMask {
    DataFile file;
    ImageFacts facts;
};

// Finds and checks the mask that the image's treatment calls for, and sets `maskFile` and `maskHash`. An image that
// has none, or one that leaves nothing out, counts whole.
std::optional<CheckedMask> checkMask(DatasetImage& image, const CheckedImages& checked);

// Notes those that have no mask, and refuses a source in which none has.
void accountForMasks(Dataset& dataset, const std::vector<DataSource>& sources);

// In grey, white where the loss counts. Refuses a file that is no longer the one that was checked.
Image prepareMask(const DatasetImage& image, const Crop& crop);

} // namespace burnish
