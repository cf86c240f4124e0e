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
                if (!layer->adapter)
                    m_bareLayers.push_back(layer);
            m_tensors.merge(group.attach(seed));
        }
        for (const auto& [name, tensor] : m_tensors)
            tensor.set_requires_grad(true);
    }

    ~GradientsOn() {
        dropGradients(m_tensors);
        for (const auto& [name, tensor] : m_tensors)
            tensor.set_requires_grad(false);
        for (const auto& layer : m_bareLayers)
            layer->adapter.reset();
    }

    GradientsOn(const GradientsOn&) = delete;
    GradientsOn& operator=(const GradientsOn&) = delete;

private:
    NamedTensors m_tensors;
    std::vector<std::shared_ptr<LayerHandle>> m_bareLayers;
};

} // namespace burnish
