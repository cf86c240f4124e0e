#include "core/error.h"
#include "core/text.h"
#include "optim/optimizer.h"
#include "optim/table.h"

#include <ATen/ATen.h>
#include <cmath>

namespace burnish {
namespace {

// Mishchenko and Defazio 2024, as prodigyopt has it: AdamW whose rate `d` grows with the distance from the start,
// `.p0`. One rate serves all tensors. So that all state still belongs to a name, each keeps a copy of `.d` and
// `.d_max`, and its own share of `.d_numerator`. The rest is `.exp_avg`, `.exp_avg_sq` and `.s`.
class Prodigy final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateShapes(const Shape& weight) const override;
    void initState(const NamedTensors& tensors) override { initStateWithCopy(tensors, ".p0"); }

    at::Tensor observeGradients(std::span<const Stack> stacks, double learningRate,
                                const at::Tensor& isSkipped) override;

private:
    void step(const Stack& stack, double learningRate) override;
    void addToMoments(const Stack& stack, const at::Tensor& d, double learningRate) const;
    // One scalar of the state, of every tensor, in doubles.
    at::Tensor gather(std::span<const Stack> stacks, const char* suffix) const;

    // For the current step: scalars on the device.
    at::Tensor m_gain;
    at::Tensor m_nextD;
    at::Tensor m_dMax;
};

double firstD(const OptimizerSettings& settings) {
    return static_cast<float>(settings.d0); // As it is stored.
}

Shapes Prodigy::stateShapes(const Shape& weight) const {
    return {{".step", {}},   {".d", {}},     {".d_max", {}},       {".d_numerator", {}},
            {".p0", weight}, {".s", weight}, {".exp_avg", weight}, {".exp_avg_sq", weight}};
}

at::Tensor Prodigy::gather(std::span<const Stack> stacks, const char* suffix) const {
    Tensors each;
    for (const Stack& stack : stacks)
        each.push_back(stateOf(stack, suffix));
    return at::cat(each).to(at::kDouble);
}

void Prodigy::addToMoments(const Stack& stack, const at::Tensor& d, double learningRate) const {
    const OptimizerSettings& config = settings();
    const double beta3 = std::sqrt(config.beta2);
    const at::Tensor& gradients = stack.gradients;
    const at::Tensor stepScale = d / firstD(config) * m_gain * learningRate;
    const at::Tensor products = (stateOf(stack, ".p0") - stack.weights).mul_(gradients).flatten(1).sum(1);
    stateOf(stack, ".d_numerator").mul_(beta3).addcmul_(products, stepScale);
    const at::Tensor scaled = gradients * d;
    stateOf(stack, ".exp_avg").lerp_(scaled, 1 - config.beta1);
    stateOf(stack, ".exp_avg_sq").mul_(config.beta2).addcmul_(scaled, scaled, 1 - config.beta2);
    stateOf(stack, ".s").mul_(beta3).addcmul_(gradients, config.safeguardWarmup ? d / firstD(config) * d : stepScale);
}

at::Tensor Prodigy::observeGradients(std::span<const Stack> stacks, double learningRate, const at::Tensor& isSkipped) {
    const OptimizerSettings& config = settings();
    const double d0 = firstD(config);
    const at::Tensor count = gather(stacks, ".step").max() + 1;
    const at::Tensor d = gather(stacks, ".d").max().clamp_min(d0);
    m_gain =
        config.biasCorrection ? d * (1 - at::pow(config.beta2, count)).sqrt() / (1 - at::pow(config.beta1, count)) : d;

    Tensors l1Norms;
    for (const Stack& stack : stacks) {
        if (learningRate > 0)
            unlessSkipped(allStateOf(stack), isSkipped, [&] { addToMoments(stack, d, learningRate); });
        l1Norms.push_back(stateOf(stack, ".s").abs().sum());
    }
    const at::Tensor denominator = at::stack(l1Norms).sum(at::kDouble);
    const at::Tensor estimate =
        at::where(denominator > 0, config.dCoefficient * gather(stacks, ".d_numerator").sum() / denominator, 0);
    m_dMax = gather(stacks, ".d_max").max().clamp_min(d0).maximum(estimate);
    m_nextD =
        config.growthRate > 0 ? m_dMax.minimum(at::where(d == d0, d.maximum(estimate), d) * config.growthRate) : m_dMax;
    return m_gain;
}

void Prodigy::step(const Stack& stack, double learningRate) {
    stateOf(stack, ".d").copy_(m_nextD);
    stateOf(stack, ".d_max").copy_(m_dMax);
    if (learningRate == 0) // The first step of a warm-up has added nothing to the moments, so it does not count.
        stateOf(stack, ".step").sub_(1);
    const at::Tensor rate = m_gain * learningRate;
    const at::Tensor denominators =
        stateOf(stack, ".exp_avg_sq").sqrt().add_((m_nextD * settings().epsilon).clamp_min(1e-37));
    stack.weights.mul_(1 - rate * settings().weightDecay).sub_((stateOf(stack, ".exp_avg") / denominators).mul_(rate));
}

void validateProdigy(const Recipe& recipe) {
    constexpr double minRate = 0.01;
    const Group& first = recipe.groups.front();
    for (const Group& group : recipe.groups) {
        if (group.learningRate < minRate)
            throw badInput(concat("Prodigy finds its own learning rate, and the `lr` of group `", group.name,
                                  "` would cut that to ", group.learningRate, " of it."),
                           concat("Set every group's learning rate to 1, as in groups.", group.name, ".lr=1."));
        if (group.learningRate != first.learningRate)
            throw badInput(concat("Prodigy finds one learning rate for all, but groups `", first.name, "` and `",
                                  group.name, "` differ in `lr`."),
                           "Set every group's learning rate to 1.");
        if (group.loraPlus != 1)
            throw badInput(concat("Prodigy finds one learning rate for all, but `lora_plus` asks for two in group `",
                                  group.name, "`."),
                           "Leave `lora_plus` out, or use AdamW.");
    }
    if (const double growth = recipe.optimizer.growthRate; growth > 0 && growth <= 1)
        throw badInput("With an `optimizer.growth_rate` of 1 or less, Prodigy's learning rate could never grow.",
                       "Make it 1.02, or 0 for no limit.")
            .about({"optimizer.growth_rate"});
}

} // namespace

const OptimizerSpec* optimizers::prodigy() {
    static const OptimizerSpec spec{
        .key = "prodigy",
        .title = "Prodigy",
        .recipeKeys = {"optimizer.beta1", "optimizer.beta2", "optimizer.epsilon", "optimizer.d0", "optimizer.d_coef",
                       "optimizer.growth_rate", "optimizer.bias_correction", "optimizer.safeguard_warmup"},
        .otherNames = {"prodigy"},
        .similarNames = {"prodigy", "dadapt"},
        .maxLearningRate = 1,
        .findsLearningRate = true,
        .validate = validateProdigy,
        .make = construct<Prodigy>,
    };
    return &spec;
}

} // namespace burnish
