#pragma once

#include <ATen/core/Tensor.h>

namespace burnish {

// A matrix [out, in * k * k], scaled to have a DoRA's magnitudes as its norms: [1, in] along the inputs, or [out].
at::Tensor withMagnitudes(const at::Tensor& matrix, const at::Tensor& magnitudes);

} // namespace burnish
