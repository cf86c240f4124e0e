#pragma once

#include "optim/optimizer.h"

namespace burnish {

// Mishchenko and Defazio 2024, as prodigyopt has it: AdamW whose rate `d` grows with the distance from the start,
// `.p0`. One rate serves all tensors. So that all state still belongs to a name, each keeps a copy of `.d` and
// `.d_max`, and its own share of `.d_numerator`. The rest is `.exp_avg`, `.exp_avg_sq` and `.s`.
class Prodigy final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateOf(const Shape& weight) const override;
    void reserve(const NamedTensors& tensors) override { reserveWithCopy(tensors, ".p0"); }

    void beginStep(const NamedTensors& tensors) override;
    void survey(const NamedTensors& tensors, double learningRate) override;
    double rateGain() const override { return m_gain; }

private:
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;

    // Of the step in hand.
    double m_d = 0;
    double m_gain = 1;
    double m_nextD = 0;
};

} // namespace burnish
