#pragma once

#include "data/checked_pictures.h"
#include "data/crop.h"
#include "data/dataset.h"

// Which parts of a picture count in the loss.
namespace burnish {

// For CheckedPictures, so that a mask is decoded again only when its file has changed.
struct CheckedMask {
    DataFile file;
    PictureFacts facts;
};

// Finds and checks the mask that the picture's treatment calls for, and sets `maskFile` and `maskHash`. A picture that
// has none, or one that leaves nothing out, counts whole.
std::optional<CheckedMask> checkMask(DatasetPicture& picture, const CheckedPictures& checked);

// Notes those that have no mask, and refuses a source in which none has.
void accountForMasks(Dataset& dataset, const std::vector<DataSource>& sources);

// In grey, white where the loss counts. Refuses a file that is no longer the one that was checked.
Picture prepareMask(const DatasetPicture& picture, const Crop& crop);

} // namespace burnish
