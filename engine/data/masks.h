#pragma once

#include "data/crop.h"
#include "data/dataset.h"

// Which parts of a picture count in the loss.
namespace burnish {

// Finds and checks the mask that the picture's treatment calls for, and sets `maskFile` and `maskHash`. A picture that
// has none, or one that leaves nothing out, counts whole.
void checkMask(DatasetPicture& picture);

// Notes those that have no mask, and refuses a source in which none has.
void accountForMasks(Dataset& dataset, const std::vector<DataSource>& sources);

// In grey, white where the loss counts. Refuses a file that is no longer the one that was checked.
Picture prepareMask(const DatasetPicture& picture, const Crop& crop);

} // namespace burnish
