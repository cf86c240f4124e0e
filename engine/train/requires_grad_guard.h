#pragma once

#include "models/layer_groups.h"
#include "train/gradient_accumulation.h"

namespace burnish {

// While it lives, the groups' adapters are attached and their tensors require gradients. It then restores the layers.
class RequiresGradGuard {
public:
    RequiresGradGuard(const std::vector<MatchedGroup>& groups, int64_t seed) {
        for (const MatchedGroup& group : groups) {
            for (const auto& [name, layer] : group.layers)
                m_before.try_emplace(layer, layer->adapter, layer->embeddings);
            m_tensors.merge(group.attach(seed));
        }
        for (const auto& [name, tensor] : m_tensors)
            tensor.set_requires_grad(true);
    }

    ~RequiresGradGuard() {
        dropGradients(m_tensors);
        for (const auto& [name, tensor] : m_tensors)
            tensor.set_requires_grad(false);
        for (auto& [layer, added] : m_before)
            std::tie(layer->adapter, layer->embeddings) = std::move(added);
    }

    RequiresGradGuard(const RequiresGradGuard&) = delete;
    RequiresGradGuard& operator=(const RequiresGradGuard&) = delete;

private:
    NamedTensors m_tensors;
    std::map<std::shared_ptr<LayerHandle>, std::pair<std::optional<Adapter>, NamedTensors>> m_before;
};

} // namespace burnish
