#pragma once

#include "data/dataset.h"

namespace burnish {

// Marks a share of the images as held out: one at least, unless the share is 0, and never all. Their content decides
// which, and near-duplicates stay together. Images that a run has already `known` keep their side where they can.
// Returns how many could not, and were trained on before.
int64_t holdOut(Dataset& dataset, double share, const Dataset& known = {});

} // namespace burnish
