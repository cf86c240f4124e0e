#pragma once

#include "core/hub_cache.h"
#include "hub/http_download.h"

#include <map>

namespace burnish {

struct HubFile {
    std::string name;
    uint64_t bytes = 0;
    std::string checksum; // SHA-256 for a large file, and Git's SHA-1 for a small one. Empty if the hub gives none.
};

// One commit of a repository, as the hub describes it. Its names and checksums are safe to use in paths.
struct HubListing {
    std::string repository;
    std::string commit;
    std::string licence; // The hub's short name for it, or empty.
    std::map<std::string, HubFile> files;

    std::string urlOf(const std::string& name) const;
};

// Throws DownloadFailure.
HubListing downloadListing(const std::string& repository, const std::string& revision,
                           const CancelCheck& checkCancelled);

} // namespace burnish
