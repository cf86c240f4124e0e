#pragma once

#include "hub/listing.h"

namespace burnish {

// What a download would bring, learnt without writing anything.
struct FetchPlan {
    HubId id;
    HubListing listing;
    std::vector<HubFile> files; // Those needed, the smallest first: whatever holds the weights holds the configs too.

    uint64_t bytes() const;
};

FetchPlan planFetch(const std::string& id, const Heartbeat& heartbeat);

} // namespace burnish
