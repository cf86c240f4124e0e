#pragma once

#include "models/groups.h"
#include "train/step.h"

namespace burnish {

// While it lives, every tensor of the groups takes a gradient.
class GradientsOn {
public:
    GradientsOn(const std::vector<MatchedGroup>& groups, int64_t seed) {
        for (const MatchedGroup& group : groups) {
            for (const auto& [name, layer] : group.layers)
                m_before.try_emplace(layer, layer->adapter, layer->words);
            m_tensors.merge(group.attach(seed));
        }
        for (const auto& [name, tensor] : m_tensors)
            tensor.set_requires_grad(true);
    }

    ~GradientsOn() {
        dropGradients(m_tensors);
        for (const auto& [name, tensor] : m_tensors)
            tensor.set_requires_grad(false);
        for (auto& [layer, added] : m_before)
            std::tie(layer->adapter, layer->words) = std::move(added);
    }

    GradientsOn(const GradientsOn&) = delete;
    GradientsOn& operator=(const GradientsOn&) = delete;

private:
    NamedTensors m_tensors;
    std::map<std::shared_ptr<LayerHandle>, std::pair<std::optional<Adapter>, NamedTensors>> m_before;
};

} // namespace burnish
