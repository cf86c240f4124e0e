#include "optim/optimizer.h"
#include "optim/table.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// Defazio et al. 2024. AdamW without momentum moves `.z`, the run's weights are a running mean of that, and gradients
// are taken at a point between the two. The weights lie at that point only during a step, so checkpoints, samples and
// val_loss all see the mean. The rest of the state is `.exp_avg_sq`, `.lr_max` and `.weight_sum`.
class ScheduleFree final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateShapes(const Shape& weight) const override;
    void initState(const NamedTensors& tensors) override { initStateWithCopy(tensors, ".z"); }

    void beginStep(const NamedTensors& tensors) override;
    void endStep(const NamedTensors& tensors) override;

private:
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;

    NamedTensors m_means; // The averaged weights, saved during a step: recomputing them would add rounding error.
};

Shapes ScheduleFree::stateShapes(const Shape& weight) const {
    return {{".step", {}}, {".z", weight}, {".exp_avg_sq", weight}, {".lr_max", {}}, {".weight_sum", {}}};
}

void ScheduleFree::beginStep(const NamedTensors& tensors) {
    for (const auto& [name, weight] : tensors) // Copy all before changing any, in case of OOM.
        m_means[name] = weight.detach().clone();
    for (const auto& [name, weight] : tensors)
        weight.detach().lerp_(state().at(name + ".z"), 1 - settings().beta1);
}

void ScheduleFree::endStep(const NamedTensors& tensors) {
    for (const auto& [name, mean] : std::exchange(m_means, {}))
        tensors.at(name).detach().copy_(mean);
}

at::Tensor ScheduleFree::step(const NamedTensors& tensors, double learningRate) {
    const double beta2 = settings().beta2;
    std::vector<at::Tensor> norms;
    for (const auto& [name, weight] : tensors) {
        const auto stateOf = [&, &tensor = name](const char* suffix) { return state().at(tensor + suffix); };
        const at::Tensor& gradient = weight.grad();
        const at::Tensor squares = stateOf(".exp_avg_sq").mul_(beta2).addcmul_(gradient, gradient, 1 - beta2);
        const at::Tensor correction = -at::expm1(stateOf(".step") * std::log(beta2));
        const at::Tensor direction =
            gradient.div((squares / correction).sqrt_().add_(settings().epsilon)).add_(weight, settings().weightDecay);

        // Each step weighs as the square of the highest rate so far, so that a warm-up counts for little.
        const at::Tensor stepWeight = stateOf(".lr_max").clamp_min_(learningRate).square();
        const at::Tensor share = stepWeight / stateOf(".weight_sum").add_(stepWeight).clamp_min(1e-37);
        const at::Tensor& mean = m_means.at(name);
        norms.push_back(applyUpdate(mean, mean.lerp(stateOf(".z").sub_(direction, learningRate), share)));
    }
    return at::stack(norms).sum(0);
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
