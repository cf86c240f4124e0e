#pragma once

#include "optim/optimizer.h"

// The optimisers that keep nothing but a running mean of the gradient.
namespace burnish {

// As torch.optim.SGD, whose weight decay is part of the gradient. The state is `.momentum_buffer`.
class Sgd final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateOf(const Shape& weight) const override;

private:
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;
};

// Chen et al. 2023: every value moves by the whole rate, one way or the other. The state is `.exp_avg`.
class Lion final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateOf(const Shape& weight) const override;

private:
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;
};

} // namespace burnish
