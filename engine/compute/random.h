#pragma once

#include <ATen/core/Tensor.h>
#include <functional>

// Random fp32 tensors. Each comes from a CPU generator of its own, so a seed means the same on every device and thread.
// Only a seed's low 32 bits count.
namespace burnish {

// The numbers of `torch.randn(shape, generator=torch.Generator().manual_seed(seed))`.
at::Tensor randomNormal(at::IntArrayRef shape, uint64_t seed);
// Successive torch.randn calls on one such generator.
std::function<at::Tensor()> normalSource(at::IntArrayRef shape, uint64_t seed);
// Uniform in [-bound, bound).
at::Tensor randomUniform(at::IntArrayRef shape, double bound, uint64_t seed);

} // namespace burnish
