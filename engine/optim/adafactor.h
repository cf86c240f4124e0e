#pragma once

#include "optim/optimizer.h"

namespace burnish {

// Shazeer and Stern 2018, with the run's own rate: transformers' Adafactor with `scale_parameter` and `relative_step`
// off. It keeps no mean, and of a matrix's squares only `.exp_avg_sq_row` and `.exp_avg_sq_col`. A convolution counts
// as a matrix with a row for each output channel.
class Adafactor final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateOf(const Shape& weight) const override;

private:
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;
    at::Tensor directionOf(const std::string& name, const at::Tensor& gradient);
};

} // namespace burnish
