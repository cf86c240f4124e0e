#pragma once

#include "recipe/recipe.h"

#include <c10/core/Device.h>

namespace burnish {

// Floating-point operations a second in large matrix products, on this thread's number of threads. The first call for
// each measures it, in about a fifth of a second.
double productRate(at::Device device, Precision precision);

} // namespace burnish
