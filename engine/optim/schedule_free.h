#pragma once

#include "optim/optimizer.h"

namespace burnish {

// Defazio et al. 2024. AdamW without momentum moves `.z`, the run's weights are a running mean of that, and gradients
// are taken at a point between the two. The weights lie at that point only during a step, so checkpoints, previews and
// val_loss all see the mean. The rest of the state is `.exp_avg_sq`, `.lr_max` and `.weight_sum`.
class ScheduleFree final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateOf(const Shape& weight) const override;
    void reserve(const NamedTensors& tensors) override { reserveWithCopy(tensors, ".z"); }

    void beginStep(const NamedTensors& tensors) override;
    void endStep(const NamedTensors& tensors) override;

private:
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;

    NamedTensors m_means; // During a step. Working them out again would round a step that makes no update.
};

} // namespace burnish
