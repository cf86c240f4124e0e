#pragma once

#include "core/files.h"
#include "nn/networks/lpips.h"

// LPIPS's five linear heads come with Burnish. Its trunk, the convolutions of VGG-16, is downloaded once.
namespace burnish {

fs::path lpipsTrunkFile();
bool hasLpipsWeights();
// Refuses a trunk that is not the published one.
Lpips loadLpips(at::Device device);

} // namespace burnish
