#include "train/prodigy.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <cmath>

namespace burnish {

Shapes Prodigy::stateOf(const Shape& weight) const {
    return {{".step", {}},   {".d", {}},     {".d_max", {}},       {".d_numerator", {}},
            {".p0", weight}, {".s", weight}, {".exp_avg", weight}, {".exp_avg_sq", weight}};
}

void Prodigy::survey(const NamedTensors& tensors, double learningRate) {
    const at::NoGradGuard noGradients;
    const OptimizerSettings& given = settings();
    const auto ofEach = [&](const char* suffix) {
        std::vector<at::Tensor> each;
        for (const auto& [name, weight] : tensors)
            each.push_back(state().at(name + suffix));
        return each;
    };
    const auto largest = [&](const char* suffix) { return at::stack(ofEach(suffix)).max().item<double>(); };
    const double d0 = static_cast<float>(given.d0); // As it is stored.
    const double d = std::max(d0, largest(".d"));
    const double count = largest(".step") + 1;
    m_gain =
        d *
        (given.biasCorrection ? std::sqrt(1 - std::pow(given.beta2, count)) / (1 - std::pow(given.beta1, count)) : 1);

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

    const auto sumOf = [](const std::vector<at::Tensor>& each) {
        return at::stack(each).sum(at::kDouble).item<double>();
    };
    const double denominator = sumOf(sizes);
    const double estimate = denominator > 0 ? given.dCoefficient * sumOf(ofEach(".d_numerator")) / denominator : 0;
    const double most = std::max({d0, largest(".d_max"), estimate});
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
