#pragma once

#include "models/family.h"
#include "models/weight_delta.h"

namespace burnish {

// Verifies Adam's moments that were matched to a file's weights by order, named as in a checkpoint. A weight's change
// should correlate most with its own update direction. Returns one that shares its shape with others and fails that.
std::optional<std::string> findUnverifiedMoments(const LazyTensors& moments, const WeightDelta& delta,
                                                 const Family& model);

} // namespace burnish
