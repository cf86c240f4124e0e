#pragma once

#include "core/error.h"
#include "core/hub_cache.h"
#include "hub/http_download.h"

namespace burnish {

// Nothing unless the hub has refused the token itself.
std::optional<Error> expiredLogin(const DownloadFailure& cause);

// Turns a download failure into an error for the user.
Error explainFailure(const HubId& id, const DownloadFailure& cause);

} // namespace burnish
