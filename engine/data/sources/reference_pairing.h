#pragma once

#include "data/sources/caption_pairing.h"

namespace burnish {

// Gives the images of each source that has `references` their files from those folders, by name. An image that lacks
// one is taken out of `found` and reported, as is a reference that no image takes. Throws if a folder gives no pair.
void pairReferences(const std::vector<DataSource>& sources, ImageCandidates& found, const Poll& poll);

} // namespace burnish
