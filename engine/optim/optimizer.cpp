#include "optim/optimizer.h"

#include "optim/table.h"

#include <ATen/ATen.h>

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

void Optimizer::stackState(const Stack& stack) {
    for (const auto& [suffix, shape] : stateShapes(stack.weights[0].sizes().vec())) {
        Tensors each;
        for (const std::string& name : stack.names)
            each.push_back(m_state.at(name + suffix));
        each = at::stack(each).unbind();
        for (size_t index = 0; index < each.size(); ++index)
            m_state.at(stack.names[index] + suffix) = each[index];
    }
}

at::Tensor Optimizer::update(const Stack& stack, double learningRate, const at::Tensor& isSkipped) {
    const at::Tensor before = stack.weights.clone();
    unlessSkipped(allStateOf(stack), isSkipped, [&] {
        stateOf(stack, ".step").add_(1);
        step(stack, learningRate);
    });
    if (at::Tensor weights = stack.weights; isSkipped.defined())
        at::where_out(weights, isSkipped > 0, before, weights);
    return squaredNorms(before, stack.weights);
}

void Optimizer::unlessSkipped(const Tensors& tensors, const at::Tensor& isSkipped,
                              const std::function<void()>& change) {
    if (!isSkipped.defined()) {
        change();
        return;
    }
    Tensors before;
    for (const at::Tensor& tensor : tensors)
        before.push_back(tensor.clone());
    change();
    const at::Tensor condition = isSkipped > 0;
    for (size_t index = 0; at::Tensor tensor : tensors)
        at::where_out(tensor, condition, before[index++], tensor);
}

at::Tensor Optimizer::stateOf(const Stack& stack, const std::string& suffix) const {
    return stackFrom(m_state.at(stack.names.front() + suffix), std::ssize(stack.names));
}

Tensors Optimizer::allStateOf(const Stack& stack) const {
    Tensors all;
    for (const auto& [suffix, shape] : stateShapes(stack.weights[0].sizes().vec()))
        all.push_back(stateOf(stack, suffix));
    return all;
}

void Optimizer::initStateWithCopy(const NamedTensors& tensors, const std::string& suffix) {
    for (const auto& [name, weight] : tensors)
        if (!m_state.contains(name + suffix))
            m_state.emplace(name + suffix, weight.detach().clone());
    Optimizer::initState(tensors);
}

AdamWTensors Optimizer::forAdamW(const Stack& stack) const {
    return {stack.weights, stack.gradients, stateOf(stack, ".exp_avg"), stateOf(stack, ".exp_avg_sq"), stepOf(stack)};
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
