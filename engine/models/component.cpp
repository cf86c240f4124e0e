#include "models/component.h"

#include "core/hash.h"
#include "core/text.h"

#include <nlohmann/json.hpp>

namespace burnish {

LayerTable Component::outline() const {
    WeightReader reader = WeightReader::ofShapes(m_name);
    visitLayers(Weights(reader));
    return reader.layers();
}

void Component::load(at::Device device) {
    WeightReader& reader = m_reader.emplace(m_name, m_part->open(), device);
    keepNetwork(Weights(reader));
    m_fingerprint = reader.fingerprint();
    m_warning = reader.warning();
}

void Component::unload() {
    dropNetwork();
    m_reader.reset();
}

std::string Component::presentState() const {
    Hasher hasher;
    hasher.add(file().values().dump()).add(m_fingerprint);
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
