#pragma once

#include <ATen/core/Tensor.h>

// Products of [rows, depth] and [depth, columns], in the type of `left` and without gradients.
namespace burnish {

// With a `bias` of [columns].
at::Tensor matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias = {});
// target += scale * left * right
void addMatmul(const at::Tensor& target, const at::Tensor& left, const at::Tensor& right, double scale = 1);
// target = scale * left * right
void setMatmul(const at::Tensor& target, const at::Tensor& left, const at::Tensor& right, double scale = 1);

// An undefined tensor stays so.
inline at::Tensor castLike(const at::Tensor& tensor, const at::Tensor& like) {
    return tensor.defined() ? tensor.to(like.scalar_type()) : tensor;
}

} // namespace burnish
