#pragma once

#include "core/files.h"
#include "hub/model_download.h"

// Where DINOv2's weights are: in the hub's cache, unless BURNISH_DINOV2 names a folder, or is `none`.
namespace burnish {

bool isDinov2TurnedOff();
bool needsDinov2Download();
// Downloads it if need be, and returns its folder.
fs::path fetchDinov2(const FetchProgress& onProgress);

} // namespace burnish
