#include "train/adamw.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {

void AdamW::update(const NamedTensors& tensors, double learningRate) {
    const at::NoGradGuard noGradients;
    std::vector<at::Tensor> weights;
    std::vector<at::Tensor> gradients;
    std::vector<at::Tensor> means;
    std::vector<at::Tensor> squares;
    std::vector<at::Tensor> steps;
    const auto stateOf = [&](const std::string& name, at::IntArrayRef shape, const at::Tensor& weight) {
        at::Tensor& state = m_state[name];
        if (!state.defined())
            state = at::zeros(shape, weight.options());
        TORCH_INTERNAL_ASSERT(state.sizes() == shape && state.scalar_type() == at::kFloat, name);
        return state;
    };

    for (const auto& [name, weight] : tensors) {
        if (!weight.grad().defined())
            continue;
        // The fused operator walks raw memory, and on a CPU it is silently wrong when the layouts differ.
        TORCH_INTERNAL_ASSERT(weight.is_contiguous());
        weights.push_back(weight);
        gradients.push_back(weight.grad().contiguous());
        means.push_back(stateOf(name + ".exp_avg", weight.sizes(), weight));
        squares.push_back(stateOf(name + ".exp_avg_sq", weight.sizes(), weight));
        steps.push_back(stateOf(name + ".step", {}, weight));
    }
    if (weights.empty())
        return;
    at::_foreach_add_(steps, 1); // The operator reads the counters, but does not advance them.
    at::_fused_adamw_(weights, gradients, means, squares, {}, steps, learningRate, m_settings.beta1, m_settings.beta2,
                      m_settings.weightDecay, m_settings.epsilon, /*amsgrad=*/false, /*maximize=*/false);
}

} // namespace burnish
