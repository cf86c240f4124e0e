#pragma once

#include <ATen/core/Tensor.h>

// Rotary embeddings (Su et al. 2021) turn pairs of a head's values by angles that grow with a token's place.
namespace burnish {

// Each axis has its share of a head. [length, axes] on the host -> cosines and sines, [2, length, 1, pairs].
at::Tensor rotationAt(const at::Tensor& places, const std::vector<int64_t>& axisWidths, double longestPeriod,
                      at::Device device);

enum class Pairing : std::uint8_t { Neighbours, LowRankFactors };

// An RMS norm of each head of [batch, length, heads, width of a head], and then the rotation. The type stays.
at::Tensor normAndRotate(const at::Tensor& heads, const at::Tensor& weight, double epsilon, const at::Tensor& rotation,
                         Pairing pairing);

} // namespace burnish
