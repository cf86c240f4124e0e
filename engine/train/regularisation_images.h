#pragma once

#include "compute/device.h"
#include "train/channel.h"

namespace burnish {

// Prior preservation (Ruiz et al. 2023) keeps a model close to what it generated before. This has the base model fill
// each folder of regularisation images that is missing or empty, whole or not at all. Returns whether there was any.
bool generateMissingRegularisationImages(const Recipe& recipe, const DeviceChoice& device, Channel& channel);

} // namespace burnish
