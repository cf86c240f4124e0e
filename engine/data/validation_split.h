#pragma once

#include "data/dataset.h"

namespace burnish {

// Splits off a `fraction` of the images for validation: at least one unless it is 0, and never all. The split depends
// on content hashes, and near-duplicates stay together. Images that are `known` to a resumed run keep their side where
// possible. Returns how many validation images were trained on before.
int64_t holdOut(Dataset& dataset, double fraction, const Dataset& known = {});

} // namespace burnish
