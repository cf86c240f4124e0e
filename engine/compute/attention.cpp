#include "compute/attention.h"

#include <ATen/ops/scaled_dot_product_attention.h>

namespace burnish {

at::Tensor attend(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, int64_t heads, Mask mask) {
    const auto byHead = [&](const at::Tensor& tokens) { return tokens.unflatten(2, {heads, -1}).transpose(1, 2); };
    const at::Tensor mixed =
        at::scaled_dot_product_attention(byHead(query), byHead(key), byHead(value), {}, 0, mask == Mask::Causal);
    return mixed.transpose(1, 2).flatten(2);
}

} // namespace burnish
