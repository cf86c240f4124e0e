#pragma once

#include "core/files.h"
#include "hub/model_download.h"

namespace burnish {

inline constexpr uint64_t lpipsDownloadBytes = 58'861'562;

// Writes the convolutions of VGG-16 to `trunkFile`. `onProgress` may throw to abandon the download.
void fetchLpipsWeights(const fs::path& trunkFile, const FetchProgress& onProgress);

} // namespace burnish
