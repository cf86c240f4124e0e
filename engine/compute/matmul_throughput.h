#pragma once

#include "recipe/recipe.h"

#include <c10/core/Device.h>

namespace burnish {

// The FLOP/s of large matmuls at this thread's thread count. The first call for each device and precision measures it,
// in about 0.2 s.
double matmulFlopsPerSecond(at::Device device, Precision precision);

} // namespace burnish
