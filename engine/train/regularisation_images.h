#pragma once

#include "compute/device.h"
#include "train/channel.h"

namespace burnish {

// For prior preservation (Ruiz et al. 2023): the base model fills each missing or empty folder of regularisation
// images, atomically. Returns whether there was such a folder.
bool generateMissingRegularisationImages(const Recipe& recipe, const DeviceChoice& device, Channel& channel);

} // namespace burnish
