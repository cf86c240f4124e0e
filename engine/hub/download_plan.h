#pragma once

#include "hub/repository_listing.h"

namespace burnish {

// The files that a download would fetch. Planning writes nothing.
struct FetchPlan {
    HubId id;
    HubListing listing;
    std::vector<HubFile> files; // Smallest first, so that the configs arrive before the weights.

    uint64_t bytes() const;
};

FetchPlan planFetch(const std::string& id, const CancelCheck& checkCancelled);

} // namespace burnish
