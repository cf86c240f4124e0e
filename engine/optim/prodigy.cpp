#include "optim/prodigy.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <cmath>

namespace burnish {
namespace {

// One of the numbers that each tensor's state has.
at::Tensor gatherState(const NamedTensors& state, const NamedTensors& tensors, const char* suffix) {
    std::vector<at::Tensor> each;
    for (const auto& [name, weight] : tensors)
        each.push_back(state.at(name + suffix));
    return at::stack(each);
}

double firstD(const OptimizerSettings& settings) {
    return static_cast<float>(settings.d0); // As it is stored.
}

} // namespace

Shapes Prodigy::stateOf(const Shape& weight) const {
    return {{".step", {}},   {".d", {}},     {".d_max", {}},       {".d_numerator", {}},
            {".p0", weight}, {".s", weight}, {".exp_avg", weight}, {".exp_avg_sq", weight}};
}

void Prodigy::beginStep(const NamedTensors& tensors) {
    const OptimizerSettings& given = settings();
    const double count = gatherState(state(), tensors, ".step").max().item<double>() + 1;
    const double correction = std::sqrt(1 - std::pow(given.beta2, count)) / (1 - std::pow(given.beta1, count));
    m_d = std::max(firstD(given), gatherState(state(), tensors, ".d").max().item<double>());
    m_gain = given.biasCorrection ? m_d * correction : m_d;
}

void Prodigy::survey(const NamedTensors& tensors, double learningRate) {
    const at::NoGradGuard noGradients;
    const OptimizerSettings& given = settings();
    const double d0 = firstD(given);
    const double d = m_d;
    const double beta3 = std::sqrt(given.beta2);
    const double pace = d / d0 * m_gain * learningRate;
    std::vector<at::Tensor> sizes;
    for (const auto& [name, weight] : tensors) {
        const auto own = [&, &tensor = name](const char* suffix) { return state().at(tensor + suffix); };
        if (const at::Tensor& gradient = weight.grad(); gradient.defined() && learningRate > 0) {
            own(".d_numerator").mul_(beta3).add_((own(".p0") - weight).mul_(gradient).sum(), pace);
            own(".exp_avg").mul_(given.beta1).add_(gradient, d * (1 - given.beta1));
            own(".exp_avg_sq").mul_(given.beta2).addcmul_(gradient, gradient, d * d * (1 - given.beta2));
            own(".s").mul_(beta3).add_(gradient, given.safeguardWarmup ? d / d0 * d : pace);
        }
        sizes.push_back(own(".s").abs().sum());
    }

    const auto denominator = at::stack(sizes).sum(at::kDouble).item<double>();
    const auto numerator = gatherState(state(), tensors, ".d_numerator").sum(at::kDouble).item<double>();
    const double estimate = denominator > 0 ? given.dCoefficient * numerator / denominator : 0;
    const double most = std::max({d0, gatherState(state(), tensors, ".d_max").max().item<double>(), estimate});
    const double grown = (d == d0 ? std::max(d, estimate) : d) * given.growthRate;
    m_nextD = given.growthRate > 0 ? std::min(most, grown) : most;
    for (const auto& [name, weight] : tensors) {
        state().at(name + ".d").fill_(m_nextD);
        state().at(name + ".d_max").fill_(most);
    }
}

at::Tensor Prodigy::step(const NamedTensors& tensors, double learningRate) {
    const double rate = m_gain * learningRate;
    std::vector<at::Tensor> norms;
    for (const auto& [name, weight] : tensors) {
        if (learningRate == 0) // The first step of a warm-up has added nothing to the moments, so it does not count.
            state().at(name + ".step").sub_(1);
        const at::Tensor roots =
            state().at(name + ".exp_avg_sq").sqrt().add_(std::max(1e-37, m_nextD * settings().epsilon));
        norms.push_back(replace(
            weight,
            weight.mul(1 - rate * settings().weightDecay).addcdiv_(state().at(name + ".exp_avg"), roots, -rate)));
    }
    return at::stack(norms).sum(0);
}

} // namespace burnish
