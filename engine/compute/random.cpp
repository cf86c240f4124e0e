#include "compute/random.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>

namespace burnish {

at::Tensor drawNormal(at::IntArrayRef shape, uint64_t seed) {
    return at::empty(shape, at::kFloat).normal_(0, 1, at::make_generator<at::CPUGeneratorImpl>(seed));
}

at::Tensor drawUniform(at::IntArrayRef shape, double bound, uint64_t seed) {
    return at::empty(shape, at::kFloat).uniform_(-bound, bound, at::make_generator<at::CPUGeneratorImpl>(seed));
}

} // namespace burnish
