#include "models/component.h"

#include "core/text.h"

namespace burnish {

std::string Component::presentState() const {
    Hasher hasher;
    hasher.add(m_configHash).add(m_fingerprint);
    for (const auto& [name, layer] : layers()) {
        NamedTensors tensors = layer->ownTensors();
        if (layer->adapter) {
            tensors.merge(layer->adapterTensors());
            hasher.add(concat(name, layer->adapter->alpha));
        }
        for (const auto& [tensorName, tensor] : tensors)
            hasher.add(tensorName).add(bytesOf(tensor.detach().cpu().contiguous()));
    }
    return hasher.hex();
}

} // namespace burnish
