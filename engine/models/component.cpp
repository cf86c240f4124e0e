#include "models/component.h"

#include "core/hash.h"
#include "core/text.h"

#include <nlohmann/json.hpp>

namespace burnish {

WeightReader Component::metaReader() const {
    WeightReader reader = WeightReader::ofShapes(m_name);
    traceLayers(Weights(reader));
    return reader;
}

void Component::load(at::Device device, const WeightPlacements& placements) {
    WeightReader& reader = m_reader.emplace(m_name, m_part->open(), device, Place::File);
    buildNetwork(Weights(reader));
    setPlacements(reader.layers(), placements);
    reader.requireFinite();
    m_warning = reader.warning();
}

void Component::loadShapes() {
    buildNetwork(Weights(m_reader.emplace(WeightReader::ofShapes(m_name, m_part->open()))));
}

std::string Component::cacheKey() const {
    Hasher hasher;
    hasher.add(file().values().dump()).add(fingerprint());
    for (const auto& [name, layer] : layers()) {
        NamedTensors tensors = layer->ownTensors();
        if (layer->stored) { // The fingerprint stands for it.
            tensors.erase(name + ".weight");
            hasher.add(toText(static_cast<int>(layer->placement.format)));
        }
        tensors.merge(layer->addedTensors());
        if (layer->adapter)
            hasher.add(concat(name, layer->adapter->alpha));
        for (const FrozenAdapter& frozen : layer->frozenAdapters)
            if (frozen.isInUse())
                hasher.add(concat(frozen.fingerprint, " ", frozen.adapter.strength));
        for (const auto& [tensorName, tensor] : tensors)
            hasher.add(tensorName).add(bytesOf(tensor.detach().cpu().contiguous()));
    }
    return hasher.hex();
}

} // namespace burnish
