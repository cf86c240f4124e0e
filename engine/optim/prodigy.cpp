#include "core/error.h"
#include "core/text.h"
#include "optim/optimizer.h"
#include "optim/table.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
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

    void beginStep(const NamedTensors& tensors) override;
    void observeGradients(const NamedTensors& tensors, double learningRate) override;
    double learningRateGain() const override { return m_gain; }

private:
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;

    // For the current step.
    double m_d = 0;
    double m_gain = 1;
    double m_nextD = 0;
};

// Stacks one scalar state entry across all tensors.
at::Tensor gatherState(const NamedTensors& state, const NamedTensors& tensors, const char* suffix) {
    std::vector<at::Tensor> each;
    for (const auto& [name, weight] : tensors)
        each.push_back(state.at(name + suffix));
    return at::stack(each);
}

double firstD(const OptimizerSettings& settings) {
    return static_cast<float>(settings.d0); // As it is stored.
}

Shapes Prodigy::stateShapes(const Shape& weight) const {
    return {{".step", {}},   {".d", {}},     {".d_max", {}},       {".d_numerator", {}},
            {".p0", weight}, {".s", weight}, {".exp_avg", weight}, {".exp_avg_sq", weight}};
}

void Prodigy::beginStep(const NamedTensors& tensors) {
    const OptimizerSettings& config = settings();
    const double count = gatherState(state(), tensors, ".step").max().item<double>() + 1;
    const double correction = std::sqrt(1 - std::pow(config.beta2, count)) / (1 - std::pow(config.beta1, count));
    m_d = std::max(firstD(config), gatherState(state(), tensors, ".d").max().item<double>());
    m_gain = config.biasCorrection ? m_d * correction : m_d;
}

void Prodigy::observeGradients(const NamedTensors& tensors, double learningRate) {
    const at::NoGradGuard noGradients;
    const OptimizerSettings& config = settings();
    const double d0 = firstD(config);
    const double d = m_d;
    const double beta3 = std::sqrt(config.beta2);
    const double stepScale = d / d0 * m_gain * learningRate;
    std::vector<at::Tensor> l1Norms;
    for (const auto& [name, weight] : tensors) {
        const auto stateOf = [&, &tensor = name](const char* suffix) { return state().at(tensor + suffix); };
        if (const at::Tensor& gradient = weight.grad(); gradient.defined() && learningRate > 0) {
            stateOf(".d_numerator").mul_(beta3).add_((stateOf(".p0") - weight).mul_(gradient).sum(), stepScale);
            stateOf(".exp_avg").mul_(config.beta1).add_(gradient, d * (1 - config.beta1));
            stateOf(".exp_avg_sq").mul_(config.beta2).addcmul_(gradient, gradient, d * d * (1 - config.beta2));
            stateOf(".s").mul_(beta3).add_(gradient, config.safeguardWarmup ? d / d0 * d : stepScale);
        }
        l1Norms.push_back(stateOf(".s").abs().sum());
    }

    const auto denominator = at::stack(l1Norms).sum(at::kDouble).item<double>();
    const auto numerator = gatherState(state(), tensors, ".d_numerator").sum(at::kDouble).item<double>();
    const double estimate = denominator > 0 ? config.dCoefficient * numerator / denominator : 0;
    const double dMax = std::max({d0, gatherState(state(), tensors, ".d_max").max().item<double>(), estimate});
    const double grown = (d == d0 ? std::max(d, estimate) : d) * config.growthRate;
    m_nextD = config.growthRate > 0 ? std::min(dMax, grown) : dMax;
    for (const auto& [name, weight] : tensors) {
        state().at(name + ".d").fill_(m_nextD);
        state().at(name + ".d_max").fill_(dMax);
    }
}

at::Tensor Prodigy::step(const NamedTensors& tensors, double learningRate) {
    const double rate = m_gain * learningRate;
    std::vector<at::Tensor> norms;
    for (const auto& [name, weight] : tensors) {
        if (learningRate == 0) // The first step of a warm-up has added nothing to the moments, so it does not count.
            state().at(name + ".step").sub_(1);
        const at::Tensor denominators =
            state().at(name + ".exp_avg_sq").sqrt().add_(std::max(1e-37, m_nextD * settings().epsilon));
        norms.push_back(applyUpdate(weight, weight.mul(1 - rate * settings().weightDecay)
                                                .addcdiv_(state().at(name + ".exp_avg"), denominators, -rate)));
    }
    return at::stack(norms).sum(0);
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
