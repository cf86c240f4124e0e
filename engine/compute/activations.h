#pragma once

#include <ATen/core/Tensor.h>

namespace burnish {

// Gated linear units (Shazeer 2020), of the two halves of the last dimension. They keep only their input for the
// backward pass.
at::Tensor geglu(const at::Tensor& input);  // The first half times the GELU of the second.
at::Tensor swiglu(const at::Tensor& input); // The SiLU of the first half times the second.
at::Tensor swiglu(const at::Tensor& gate, const at::Tensor& value);

at::Tensor traceableRelu(const at::Tensor& input); // at::relu has no meta kernel.

// To ±65504, if it is in fp16.
at::Tensor clampToFp16(const at::Tensor& input);

// `size` is {height, width}.
at::Tensor upsampleNearest(const at::Tensor& image, at::IntArrayRef size);

} // namespace burnish
