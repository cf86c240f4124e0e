#pragma once

#include <ATen/core/Tensor.h>

namespace burnish {

enum class Mask : std::uint8_t { None, Causal };

// Multi-head attention. Each tensor, and the result, is [batch, length, heads * headDim].
at::Tensor attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, int64_t heads,
                     Mask mask = Mask::None);
// For grouped-query attention: gives keys or values as many heads as the queries have.
at::Tensor repeatKvHeads(const at::Tensor& tokens, int64_t heads, int64_t headDim);
// The scores are multiplied by `scale`, and then `bias` is added: [batch or 1, heads or 1, length, length].
at::Tensor attentionWithBias(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, int64_t heads,
                             const at::Tensor& bias, double scale);

} // namespace burnish
