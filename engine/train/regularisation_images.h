#pragma once

#include "compute/device.h"
#include "train/channel.h"

namespace burnish {

// Prior preservation (Ruiz et al. 2023) holds a model to what it drew before. This has the base model fill each folder
// of regularisation images that is missing or empty, whole or not at all. Returns whether there was any.
bool drawMissingRegularisationImages(const Recipe& recipe, const DeviceChoice& device, Channel& channel);

} // namespace burnish
