#pragma once

#include "data/sources/listing.h"

#include <set>

namespace burnish {

// Takes out what is in a project but is not to be trained on: other trainers' caches, samples and control images,
// folders of masks and depth maps, and the test and validation splits beside `train`. Returns the names of the images.
std::set<std::string> dropLeftovers(Listing& listing);

} // namespace burnish
