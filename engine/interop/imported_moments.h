#pragma once

#include "models/family.h"
#include "models/weight_delta.h"

namespace burnish {

// For Adam's moments that were tied to a file's weights by their order, named as in a checkpoint. A weight has moved
// against its own mean gradient, and against no other's. Returns one that shares its shape and does not show that.
std::optional<std::string> unprovenMoments(const LazyTensors& moments, const WeightDelta& delta, const Family& model);

} // namespace burnish
