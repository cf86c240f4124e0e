#pragma once

#include <ATen/core/Tensor.h>

// RoPE (Su et al. 2021) rotates pairs of a head's values by angles that grow with the token's position.
namespace burnish {

// The head dimension is split among the axes.
// Positions [length, axes] -> cosines and sines [2, length, 1, pairs], on the same device.
at::Tensor ropeTable(const at::Tensor& positions, const std::vector<int64_t>& axisDims, double theta);

enum class RopeLayout : std::uint8_t {
    Interleaved, // Pairs are adjacent values, as in FLUX.
    RotateHalf,  // Pairs are half a head apart, as in transformers' rotate_half.
};

// Of [batch, length, heads, head dimension]. The dtype stays.
at::Tensor applyRope(const at::Tensor& heads, const at::Tensor& rotation, RopeLayout layout);
// The same, after RMSNorm over each head.
at::Tensor rmsNormRope(const at::Tensor& heads, const at::Tensor& weight, double epsilon, const at::Tensor& rotation,
                       RopeLayout layout);

} // namespace burnish
