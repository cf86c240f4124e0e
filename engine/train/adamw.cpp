#include "train/adamw.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {

void AdamW::reserve(const NamedTensors& tensors) {
    const auto make = [&](const std::string& name, at::IntArrayRef shape, at::Device device) {
        if (!m_state.contains(name))
            m_state.emplace(name, at::zeros(shape, device));
        TORCH_INTERNAL_ASSERT(m_state.at(name).sizes() == shape && m_state.at(name).scalar_type() == at::kFloat, name);
    };
    for (const auto& [name, weight] : tensors) {
        make(name + ".exp_avg", weight.sizes(), weight.device());
        make(name + ".exp_avg_sq", weight.sizes(), weight.device());
        make(name + ".step", {}, weight.device());
    }
}

void AdamW::update(const NamedTensors& tensors, double learningRate) {
    const at::NoGradGuard noGradients;
    std::vector<at::Tensor> weights;
    std::vector<at::Tensor> gradients;
    std::vector<at::Tensor> means;
    std::vector<at::Tensor> squares;
    std::vector<at::Tensor> steps;

    for (const auto& [name, weight] : tensors) {
        if (!weight.grad().defined())
            continue;
        // The fused operator walks raw memory, and on a CPU it is silently wrong when the layouts differ.
        TORCH_INTERNAL_ASSERT(weight.is_contiguous());
        weights.push_back(weight);
        gradients.push_back(weight.grad().contiguous());
        means.push_back(m_state.at(name + ".exp_avg"));
        squares.push_back(m_state.at(name + ".exp_avg_sq"));
        steps.push_back(m_state.at(name + ".step"));
    }
    if (weights.empty())
        return;
    at::_foreach_add_(steps, 1); // The operator reads the counters, but does not advance them.
    at::_fused_adamw_(weights, gradients, means, squares, {}, steps, learningRate, m_settings.beta1, m_settings.beta2,
                      m_settings.weightDecay, m_settings.epsilon, /*amsgrad=*/false, /*maximize=*/false);
}

} // namespace burnish
