#pragma once

#include "optim/optimizer.h"

namespace burnish {

// Loshchilov and Hutter 2019. The state is `.exp_avg`, `.exp_avg_sq` and `.step`. In 8 bits (after Dettmers et al.
// 2022) each moment of a large tensor is `.codes` and `.scales`.
class AdamW final : public Optimizer {
public:
    explicit AdamW(const OptimizerSettings& settings, NamedTensors state = {})
        : Optimizer(settings, std::move(state)) {}

    Shapes stateOf(const Shape& weight) const override;
    // Moments that were saved in the other number of bits are converted.
    void reserve(const NamedTensors& tensors) override;

private:
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;
    at::Tensor stepInCodes(const std::string& name, const at::Tensor& weight, double learningRate);
    bool isCoded(int64_t values) const;
};

} // namespace burnish
