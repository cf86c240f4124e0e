#include "train/optimizer.h"

#include "train/adafactor.h"
#include "train/adamw.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {

void Optimizer::reserve(const NamedTensors& tensors) {
    for (const auto& [name, weight] : tensors) {
        for (const auto& [suffix, shape] : stateOf(weight.sizes().vec())) {
            if (!m_state.contains(name + suffix))
                m_state.emplace(name + suffix, at::zeros(shape, weight.options().dtype(stateType(suffix))));
            const at::Tensor& state = m_state.at(name + suffix);
            TORCH_INTERNAL_ASSERT(state.sizes() == shape && state.scalar_type() == stateType(suffix), name);
        }
    }
}

// Measuring the change may take a copy of the weights, so they are updated a part at a time.
at::Tensor Optimizer::update(const NamedTensors& tensors, double learningRate) {
    constexpr int64_t valuesPerPart = 1L << 25U;
    const at::NoGradGuard noGradients;
    std::vector<NamedTensors> parts;
    std::vector<at::Tensor> steps;
    int64_t values = valuesPerPart;
    for (const auto& [name, weight] : tensors) {
        if (!weight.grad().defined())
            continue;
        if (values + weight.numel() > valuesPerPart) {
            parts.emplace_back();
            values = 0;
        }
        parts.back().emplace_hint(parts.back().end(), name, weight);
        values += weight.numel();
        steps.push_back(m_state.at(name + ".step"));
    }
    at::Tensor squares = at::zeros({2}, tensors.begin()->second.options().dtype(at::kDouble));
    if (!steps.empty())
        at::_foreach_add_(steps, 1);
    for (const NamedTensors& part : parts)
        squares += step(part, learningRate);
    return (squares[0] / squares[1].clamp_min(1e-60)).sqrt();
}

std::unique_ptr<Optimizer> makeOptimizer(const OptimizerSettings& settings, NamedTensors state) {
    if (settings.kind == OptimizerKind::Adafactor)
        return std::make_unique<Adafactor>(settings, std::move(state));
    return std::make_unique<AdamW>(settings, std::move(state));
}

NamedTensors readOptimizerState(const OptimizerSettings& settings, const LazyTensors& saved,
                                const NamedTensors& weights) {
    NamedTensors all;
    for (const auto& [name, weight] : weights) {
        NamedTensors own;
        for (const auto& [key, tensor] : prefixed(name + ".", under(name + ".", saved)))
            own[key] = tensor.read().to(weight.device());
        if (own.empty())
            continue;
        const std::unique_ptr<Optimizer> optimizer = makeOptimizer(settings, std::move(own));
        optimizer->reserve({{name, weight}});
        all.insert(optimizer->state().begin(), optimizer->state().end());
    }
    return all;
}

at::ScalarType stateType(const std::string& name) {
    return name.ends_with(".codes") ? at::kByte : at::kFloat;
}

uint64_t optimizerBytes(const OptimizerSettings& settings, const Shapes& weights) {
    const std::unique_ptr<Optimizer> optimizer = makeOptimizer(settings);
    uint64_t bytes = 0;
    for (const auto& [name, weight] : weights)
        for (const auto& [suffix, shape] : optimizer->stateOf(weight))
            bytes += c10::multiply_integers(shape) * c10::elementSize(stateType(suffix));
    return bytes;
}

} // namespace burnish
