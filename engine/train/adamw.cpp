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

// Measuring the change takes a copy of the weights, so they are updated a part at a time.
at::Tensor AdamW::update(const NamedTensors& tensors, double learningRate) {
    const at::NoGradGuard noGradients;
    const int64_t valuesPerPart = tensors.begin()->second.is_cpu() ? 1L << 18U : 1L << 25U; // A core's cache; 128 MiB.
    std::vector<at::Tensor> squaredNorms;
    NamedTensors part;
    int64_t values = 0;
    for (const auto& [name, weight] : tensors) {
        if (!weight.grad().defined())
            continue;
        if (values >= valuesPerPart) {
            squaredNorms.push_back(updateTogether(std::exchange(part, {}), learningRate));
            values = 0;
        }
        part[name] = weight;
        values += weight.numel();
    }
    if (part.empty())
        return at::zeros({}, tensors.begin()->second.options().dtype(at::kDouble));
    squaredNorms.push_back(updateTogether(part, learningRate));
    const at::Tensor norms = at::stack(squaredNorms).sum(0).sqrt();
    return norms[0] / norms[1].clamp_min(1e-30);
}

at::Tensor AdamW::updateTogether(const NamedTensors& tensors, double learningRate) {
    std::vector<at::Tensor> weights;
    std::vector<at::Tensor> gradients;
    std::vector<at::Tensor> means;
    std::vector<at::Tensor> squares;
    std::vector<at::Tensor> steps;

    for (const auto& [name, weight] : tensors) {
        // The fused operator walks raw memory, and on a CPU it is silently wrong when the layouts differ.
        TORCH_INTERNAL_ASSERT(weight.is_contiguous());
        weights.push_back(weight);
        gradients.push_back(weight.grad().contiguous());
        means.push_back(m_state.at(name + ".exp_avg"));
        squares.push_back(m_state.at(name + ".exp_avg_sq"));
        steps.push_back(m_state.at(name + ".step"));
    }
    const auto squaredNorm = [](const std::vector<at::Tensor>& list) {
        return at::stack(at::_foreach_norm(list)).to(at::kDouble).square().sum();
    };
    const std::vector<at::Tensor> changes = at::_foreach_neg(weights);
    const at::Tensor size = squaredNorm(changes);
    at::_foreach_add_(steps, 1); // The operator reads the counters, but does not advance them.
    at::_fused_adamw_(weights, gradients, means, squares, {}, steps, learningRate, m_settings.beta1, m_settings.beta2,
                      m_settings.weightDecay, m_settings.epsilon, /*amsgrad=*/false, /*maximize=*/false);
    at::_foreach_add_(changes, weights);
    return at::stack({squaredNorm(changes), size});
}

} // namespace burnish
