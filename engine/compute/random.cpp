#include "compute/random.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>

namespace burnish {

at::Tensor randomNormal(at::IntArrayRef shape, uint64_t seed) {
    return normalSource(shape, seed)();
}

std::function<at::Tensor()> normalSource(at::IntArrayRef shape, uint64_t seed) {
    return [shape = shape.vec(), generator = at::make_generator<at::CPUGeneratorImpl>(seed)] {
        return at::empty(shape, at::kFloat).normal_(0, 1, generator);
    };
}

at::Tensor randomUniform(at::IntArrayRef shape, double bound, uint64_t seed) {
    return at::empty(shape, at::kFloat).uniform_(-bound, bound, at::make_generator<at::CPUGeneratorImpl>(seed));
}

} // namespace burnish
