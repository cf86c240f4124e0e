#include "optim/optimizer.h"

#include "adapters/tensor_names.h"
#include "optim/table.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {

void Optimizer::initState(const NamedTensors& tensors) {
    for (const auto& [name, weight] : tensors) {
        for (const auto& [suffix, shape] : stateShapes(weight.sizes().vec())) {
            if (!m_state.contains(name + suffix))
                m_state.emplace(name + suffix, at::zeros(shape, weight.options().dtype(stateType(suffix))));
            const at::Tensor& state = m_state.at(name + suffix);
            TORCH_INTERNAL_ASSERT(state.sizes() == shape && state.scalar_type() == stateType(suffix), name);
        }
    }
}

at::Tensor Optimizer::update(const NamedTensors& tensors, double learningRate, double loraPlus) {
    const at::NoGradGuard noGradients;
    std::map<double, std::vector<NamedTensors>> partsByGain;
    std::map<double, int64_t> values; // Element count of each gain's last chunk.
    std::vector<at::Tensor> steps;
    for (const auto& [name, weight] : tensors) {
        if (!weight.grad().defined())
            continue;
        const double gain = name.ends_with(upSuffix) ? loraPlus : 1;
        std::vector<NamedTensors>& parts = partsByGain[gain];
        if (parts.empty() || values[gain] + weight.numel() > valuesPerChunk) {
            parts.emplace_back();
            values[gain] = 0;
        }
        parts.back().emplace_hint(parts.back().end(), name, weight);
        values[gain] += weight.numel();
        steps.push_back(m_state.at(name + ".step"));
    }
    at::Tensor squares = at::zeros({2}, tensors.begin()->second.options().dtype(at::kDouble));
    if (!steps.empty())
        at::_foreach_add_(steps, 1);
    for (const auto& [gain, parts] : partsByGain)
        for (const NamedTensors& part : parts)
            squares += step(part, learningRate * gain);
    return (squares[0] / squares[1].clamp_min(1e-60)).sqrt();
}

void Optimizer::initStateWithCopy(const NamedTensors& tensors, const std::string& suffix) {
    for (const auto& [name, weight] : tensors)
        if (!m_state.contains(name + suffix))
            m_state.emplace(name + suffix, weight.detach().clone());
    Optimizer::initState(tensors);
}

void Optimizer::addToAdamW(AdamWLists& lists, const std::string& name, const at::Tensor& weight) const {
    lists.weights.push_back(weight);
    lists.gradients.push_back(weight.grad().contiguous());
    lists.means.push_back(m_state.at(name + ".exp_avg"));
    lists.squares.push_back(m_state.at(name + ".exp_avg_sq"));
    lists.steps.push_back(m_state.at(name + ".step"));
}

at::Tensor Optimizer::applyUpdate(const at::Tensor& weight, const at::Tensor& values) {
    const at::Tensor weightNorm = weight.norm();
    const at::Tensor updateNorm = weight.sub_(values).norm();
    weight.copy_(values);
    return at::stack({updateNorm, weightNorm}).to(at::kDouble).square();
}

const std::vector<const OptimizerSpec*>& optimizerSpecs() {
    static const auto rows = std::apply([](auto... row) { return std::vector{row()...}; }, optimizers::table);
    return rows;
}

std::unique_ptr<Optimizer> makeOptimizer(const OptimizerSettings& settings, NamedTensors state) {
    std::unique_ptr<Optimizer> optimizer = settings.spec().make(settings);
    optimizer->state() = std::move(state);
    return optimizer;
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
        optimizer->initState({{name, weight}});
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
        for (const auto& [suffix, shape] : optimizer->stateShapes(weight))
            bytes += c10::multiply_integers(shape) * c10::elementSize(stateType(suffix));
    return bytes;
}

} // namespace burnish
