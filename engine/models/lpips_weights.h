#pragma once

#include "core/download.h"
#include "models/networks/lpips.h"

// LPIPS's five small heads come with Burnish. Its trunk, the convolutions of VGG-16, is downloaded once.
namespace burnish {

inline constexpr uint64_t lpipsDownloadBytes = 58'861'562;

bool hasLpipsWeights();
void fetchLpipsWeights(const DownloadProgress& onProgress);
// Refuses a trunk that is not the published one.
Lpips loadLpips(at::Device device);

} // namespace burnish
