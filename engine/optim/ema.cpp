#include "optim/ema.h"

#include <ATen/ATen.h>

namespace burnish {

void Ema::reserve(std::span<const Stack> live) {
    m_stacked.clear();
    std::vector<at::Tensor> stacked;
    for (const Stack& stack : live) {
        const auto views = stacked.emplace_back(stack.weights.to(m_device, at::kFloat, false, /*copy=*/true)).unbind();
        for (size_t index = 0; index < views.size(); ++index) {
            at::Tensor& average = m_averages[stack.names[index]];
            average = average.defined() ? views[index].copy_(average) : views[index];
        }
    }
    m_stacked = std::move(stacked);
}

void Ema::moveTo(at::Device device) {
    if (std::exchange(m_device, device) == device)
        return;
    m_stacked.clear();
    for (auto& [name, average] : m_averages)
        average = average.to(device);
}

void Ema::update(std::span<const Stack> live) {
    if (m_stacked.empty())
        reserve(live);
    for (size_t index = 0; index < live.size(); ++index) {
        const std::span names = live[index].names;
        const at::Tensor weights = live[index].weights.to(m_device); // One at a time, or RAM would hold all twice.
        for (int64_t first = 0, end = 1; end <= std::ssize(names); ++end) { // Neighbours of one age go together.
            const int64_t age = m_updates[names[end - 1]]++;
            if (end < std::ssize(names) && m_updates[names[end]] == age)
                continue;
            const auto updates = static_cast<double>(age);
            const double share = age == 0 ? 1 : 1 - std::min(m_decay, (1 + updates) / (10 + updates));
            m_stacked[index].slice(0, first, end).lerp_(weights.slice(0, first, end), share);
            first = end;
        }
    }
}

NamedTensors Ema::averagesOf(NamedTensors live) const {
    for (auto& [name, tensor] : live)
        if (m_averages.contains(name))
            tensor = m_averages.at(name);
    return live;
}

Ema::Updates Ema::updatesOf(const NamedTensors& live) const {
    Updates updates;
    for (const auto& [name, tensor] : live)
        updates[name] = m_updates.contains(name) ? m_updates.at(name) : 0;
    return updates;
}

} // namespace burnish
