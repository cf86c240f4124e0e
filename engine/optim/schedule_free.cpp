#include "optim/optimizer.h"
#include "optim/table.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// Defazio et al. 2024. AdamW without momentum moves `.z`, the run's weights are a running mean of that, and gradients
// are taken at a point between the two. The weights lie at that point only during the passes, so checkpoints, samples
// and val_loss all see the mean. The rest of the state is `.exp_avg_sq`, `.lr_max` and `.weight_sum`.
class ScheduleFree final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateShapes(const Shape& weight) const override;
    void initState(const NamedTensors& tensors) override { initStateWithCopy(tensors, ".z"); }

    void beginPasses(std::span<const Stack> stacks) override;
    void endPasses(std::span<const Stack> stacks) override;

private:
    void step(const Stack& stack, double learningRate) override;

    Tensors m_means; // The averaged weights, saved during the passes: recomputing them would add rounding error.
};

Shapes ScheduleFree::stateShapes(const Shape& weight) const {
    return {{".step", {}}, {".z", weight}, {".exp_avg_sq", weight}, {".lr_max", {}}, {".weight_sum", {}}};
}

void ScheduleFree::beginPasses(std::span<const Stack> stacks) {
    for (const Stack& stack : stacks) // Copy all before changing any, in case of OOM.
        m_means.push_back(stack.weights.clone());
    for (const Stack& stack : stacks)
        stack.weights.lerp_(stateOf(stack, ".z"), 1 - settings().beta1);
}

void ScheduleFree::endPasses(std::span<const Stack> stacks) {
    for (size_t index = 0; const at::Tensor& mean : std::exchange(m_means, {}))
        stacks[index++].weights.copy_(mean);
}

void ScheduleFree::step(const Stack& stack, double learningRate) {
    const double beta2 = settings().beta2;
    const at::Tensor z = stateOf(stack, ".z");
    const at::Tensor squares =
        stateOf(stack, ".exp_avg_sq").mul_(beta2).addcmul_(stack.gradients, stack.gradients, 1 - beta2);
    const at::Tensor correction = -at::expm1(stepOf(stack) * std::log(beta2));
    const at::Tensor direction = stack.gradients.div((squares / correction).sqrt_().add_(settings().epsilon))
                                     .add_(stack.weights.lerp(z, 1 - settings().beta1), settings().weightDecay);

    // Each step weighs as the square of the highest rate so far, so that a warm-up counts for little.
    const at::Tensor stepWeights = stateOf(stack, ".lr_max").clamp_min_(learningRate).square();
    const at::Tensor shares = stepWeights / stateOf(stack, ".weight_sum").add_(stepWeights).clamp_min(1e-37);
    stack.weights.flatten(1).lerp_(z.sub_(direction, learningRate).flatten(1), shares.unsqueeze(1));
}

} // namespace

const OptimizerSpec* optimizers::scheduleFree() {
    static const OptimizerSpec spec{
        .key = "schedule_free",
        .title = "Schedule-free AdamW",
        .recipeKeys = {"optimizer.beta1", "optimizer.beta2", "optimizer.epsilon"},
        .otherNames = {"adamwschedulefree", "schedulefreeadamw"},
        .similarNames = {"schedulefree"},
        .needsNoDecay = true,
        .isDampedByEpsilon = true,
        .scratchCopies = 1,
        .make = construct<ScheduleFree>,
    };
    return &spec;
}

} // namespace burnish
