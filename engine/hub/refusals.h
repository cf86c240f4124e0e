#pragma once

#include "core/error.h"
#include "core/hub_cache.h"
#include "hub/download.h"

// Why a model cannot be had from the hub, in the user's words.
namespace burnish {

Error gatedModel(const HubId& id);
Error explainFailure(const HubId& id, const DownloadFailure& cause);

} // namespace burnish
