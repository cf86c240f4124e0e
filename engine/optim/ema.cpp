#include "optim/ema.h"

#include <ATen/ATen.h>

namespace burnish {

void Ema::reserve(const NamedTensors& live) {
    for (const auto& [name, weight] : live) {
        const bool isNew = !m_averages.contains(name);
        m_averages.insert_or_assign(
            name, (isNew ? weight.detach() : m_averages.at(name)).to(m_device, at::kFloat, false, isNew));
    }
}

void Ema::moveTo(at::Device device) {
    m_device = device;
    for (auto& [name, average] : m_averages)
        average = average.to(device);
}

void Ema::update(const NamedTensors& live) {
    std::vector<at::Tensor> averages;
    std::vector<at::Tensor> weights;
    std::vector<at::Scalar> lerpWeights;
    for (const auto& [name, weight] : live) {
        const auto updates = static_cast<double>(m_updates[name]++);
        const double lerpWeight = updates == 0 ? 1 : 1 - std::min(m_decay, (1 + updates) / (10 + updates));
        if (weight.device() != m_device) { // One at a time, or the host would hold a second copy of them all.
            m_averages.at(name).lerp_(weight.detach().to(m_device), lerpWeight);
            continue;
        }
        averages.push_back(m_averages.at(name));
        weights.push_back(weight.detach());
        lerpWeights.emplace_back(lerpWeight);
    }
    if (!averages.empty())
        at::_foreach_lerp_(averages, weights, lerpWeights);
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
