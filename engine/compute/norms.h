#pragma once

#include <ATen/core/Tensor.h>

// Norms, with what usually follows them fused in. They keep only their input for the backward pass, and the fused ones
// keep its type. Weights and biases are in fp32.
namespace burnish {

struct GroupNormConfig {
    int64_t groups = 32;
    double epsilon = 1e-5;
};

enum class Activation : std::uint8_t { None, Silu };

// `image` is [batch, channels, height, width], and best channels-last.
at::Tensor groupNorm(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias, GroupNormConfig config,
                     Activation activation);

// These are over the last dimension.
at::Tensor layerNorm(const at::Tensor& tokens, const at::Tensor& weight, const at::Tensor& bias, double epsilon);
// adaLN (Peebles and Xie 2023): norm(tokens) * (1 + scale) + shift, where those two are [batch, 1, width].
at::Tensor modulate(const at::Tensor& tokens, const at::Tensor& shift, const at::Tensor& scale, double epsilon);
// `scale` is [width] or [batch, 1, width]. A `shift` has its shape.
at::Tensor scaledRmsNorm(const at::Tensor& tokens, const at::Tensor& scale, double epsilon,
                         const at::Tensor& shift = {});
at::Tensor rmsNorm(const at::Tensor& tokens, const at::Tensor& weight, double epsilon); // In fp32.

} // namespace burnish
