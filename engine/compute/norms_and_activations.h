#pragma once

#include <ATen/core/Tensor.h>

// Norms and activations. Where the CPU fuses them, they keep only their input for the backward pass.
namespace burnish {

struct GroupNormConfig {
    int64_t groups = 32;
    double epsilon = 1e-5;
};

enum class Activation : std::uint8_t { None, Silu };

// `image` is [batch, channels, height, width].
at::Tensor groupNorm(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias, GroupNormConfig config,
                     Activation activation);
// These two are over the last dimension. A layer norm's weight and bias may be undefined.
at::Tensor layerNorm(const at::Tensor& tokens, const at::Tensor& weight, const at::Tensor& bias, double epsilon);
at::Tensor rmsNorm(const at::Tensor& tokens, const at::Tensor& weight, double epsilon); // In fp32.

at::Tensor traceableRelu(const at::Tensor& input); // at::relu has no meta kernel.
// GEGLU (Shazeer 2020): the first half of the last dimension times the GELU of the second.
at::Tensor geglu(const at::Tensor& input);

// To ±65504.
at::Tensor clampToFp16(const at::Tensor& input);

// `size` is {height, width}.
at::Tensor upsampleNearest(const at::Tensor& image, at::IntArrayRef size);

} // namespace burnish
