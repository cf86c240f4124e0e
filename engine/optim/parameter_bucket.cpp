#include "optim/parameter_bucket.h"

#include "adapters/tensor_names.h"
#include "compute/autograd.h"

#include <ATen/ATen.h>
#include <ATen/ceil_div.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

namespace burnish {
namespace {

constexpr int64_t stackAlignment = 64;

struct GradientHook final : torch::autograd::PostAccumulateGradHook {
    explicit GradientHook(std::function<void()> action) : onGradient(std::move(action)) {}
    void operator()(const at::Tensor& /*tensor*/) override { onGradient(); }

    std::function<void()> onGradient;
};

} // namespace

ParameterBucket::ParameterBucket(const std::vector<std::pair<std::string, at::Tensor>>& tensors) {
    int64_t values = 0;
    for (const auto& [name, tensor] : tensors) {
        const bool startsStack = m_slots.empty() || m_slots.back().tensor.sizes() != tensor.sizes() ||
                                 adapterPartOf(m_names.back()) != adapterPartOf(name);
        if (startsStack)
            values = at::round_up(values, stackAlignment);
        m_names.push_back(name);
        m_slots.push_back({tensor, values, startsStack});
        values += tensor.numel();
    }
    m_weights = at::zeros({values}, tensors.front().second.options());
    for (size_t index = 0; index < m_slots.size(); ++index) {
        const at::Tensor& tensor = m_slots[index].tensor;
        tensor.set_data(viewOf(m_weights, index).copy_(tensor.detach()));
        const auto moveGradient = [this, index] {
            at::Tensor& gradient = m_slots[index].tensor.mutable_grad();
            if (!gradient.defined())
                return;
            viewOf(gradients(), index).add_(std::exchange(gradient, {}));
            markReached(index);
        };
        torch::autograd::impl::set_post_acc_grad_hooks(tensor, std::make_unique<GradientHook>(moveGradient));
    }
}

ParameterBucket::~ParameterBucket() {
    for (const Slot& slot : m_slots)
        torch::autograd::impl::set_post_acc_grad_hooks(slot.tensor, nullptr);
}

at::Tensor ParameterBucket::viewOf(const at::Tensor& flat, size_t index) const {
    const NoGradGuard noGrad; // Or each would count as a view of `flat`, and share its version.
    const Slot& slot = m_slots[index];
    return flat.narrow(0, slot.offset, slot.tensor.numel()).view(slot.tensor.sizes());
}

const at::Tensor& ParameterBucket::gradients() {
    if (!m_gradients.defined())
        m_gradients = at::zeros_like(m_weights);
    return m_gradients;
}

void ParameterBucket::markReached(size_t index) {
    m_slots[index].isReached = true;
    if (m_onGradient)
        m_onGradient();
}

void ParameterBucket::setUpdateCounts(std::span<const float> counts) {
    for (size_t index = 0; index < m_slots.size(); ++index)
        m_slots[index].updates = counts[index];
}

Stack ParameterBucket::stackOf(size_t first, size_t end, const at::Tensor& gradients) const {
    const auto count = static_cast<int64_t>(end - first);
    return {std::span(m_names).subspan(first, end - first), stackFrom(viewOf(m_weights, first), count),
            gradients.defined() ? stackFrom(viewOf(gradients, first), count) : at::Tensor()};
}

std::vector<Stack> ParameterBucket::stacks() const {
    std::vector<Stack> all;
    for (size_t first = 0, end = 1; end <= m_slots.size(); ++end)
        if (end == m_slots.size() || m_slots[end].startsStack)
            all.push_back(stackOf(std::exchange(first, end), end, {}));
    return all;
}

std::vector<Stack> ParameterBucket::stacksToUpdate() {
    std::vector<Stack> all;
    for (size_t first = 0, end = 1; end <= m_slots.size(); ++end) {
        const Slot& start = m_slots[first];
        if (end < m_slots.size() && !m_slots[end].startsStack && m_slots[end].isReached == start.isReached &&
            m_slots[end].updates == start.updates)
            continue;
        if (start.isReached)
            all.push_back(stackOf(first, end, gradients()));
        first = end;
    }
    return all;
}

at::Tensor stackFrom(const at::Tensor& first, int64_t count) {
    Shape shape = first.sizes().vec();
    shape.insert(shape.begin(), count);
    return first.as_strided({count * first.numel()}, {1}).view(shape);
}

} // namespace burnish
