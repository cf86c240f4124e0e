#include "compute/matmul.h"

#include "compute/cpu/kernels.h"
#include "compute/meta_trace.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// Only the CPU's kernels read a matrix of another type as it is.
void traceProduct(const at::Tensor& left, const at::Tensor& right) {
    MetaTrace::count({.matmuls = 2 * static_cast<double>(left.numel()) * static_cast<double>(right.size(1))});
    if (!MetaTrace::takesCpuKernels(left))
        castLike(right, left);
}

} // namespace

at::Tensor matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
    if (left.is_meta()) {
        at::Tensor product = at::empty({left.size(0), right.size(1)}, left.options());
        traceProduct(left, right);
        return product;
    }
    if (cpu::supports(left, {right.size(1)}))
        return cpu::matmul(left, right, castLike(bias, left));
    return bias.defined() ? at::addmm(castLike(bias, left), left, castLike(right, left))
                          : at::mm(left, castLike(right, left));
}

void addMatmul(const at::Tensor& target, const at::Tensor& left, const at::Tensor& right, double scale) {
    if (MetaTrace::takesCpuKernels(left) || cpu::supports(left, {right.size(1)}))
        target.add_(burnish::matmul(left, right), scale);
    else if (left.is_meta())
        traceProduct(left, right);
    else
        target.addmm_(left, castLike(right, left), 1, scale);
}

void setMatmul(const at::Tensor& target, const at::Tensor& left, const at::Tensor& right, double scale) {
    if (left.is_meta())
        traceProduct(left, right);
    else if (cpu::supports(left, {right.size(1)}))
        target.copy_(burnish::matmul(left, right).mul_(scale));
    else
        target.addmm_(left, castLike(right, left), 0, scale);
}

} // namespace burnish
