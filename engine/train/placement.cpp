#include "train/placement.h"

#include "compute/arena.h"
#include "compute/quantised.h"

namespace burnish {

Sketch::Sketch(const Recipe& recipe) : model(openModel(recipe.model, at::kMeta)) {
    model->loadShapes();
    groups = matchGroups(recipe.groups, model->trainableLayers());
    for (const auto& [settings, layers] : groups)
        for (const auto& [name, layer] : layers)
            if (settings.method == Method::Full)
                trainedWhole.insert(name);

    std::map<std::string, int64_t> sizes;
    for (const auto& [name, layer] : model->layersOf(Role::Denoiser))
        if (layer->stored && !layer->block.empty() && !trainedWhole.contains(name))
            sizes[layer->block] += layer->stored->values();
    for (const auto& [block, size] : sizes)
        blocks.push_back(block);
    std::ranges::sort(blocks, {}, [&](const std::string& block) { return std::pair(-sizes[block], block); });
}

bool Sketch::trains(Role role) const {
    return anyTrains(groups, model->layersOf(role));
}

void Placement::beginTraining(const Family& model) const {
    for (const Place place : {Place::File, Place::Host, Place::Device}) {
        for (const auto& [name, layer] : model.layers())
            if (const Keeping keeping = keepingOf(whileTraining, name); keeping.place == place)
                layer->keep(keeping);
        trimArena();
    }
}

Placement placementFor(const Recipe& recipe, const Sketch& sketch) {
    const MemorySettings& memory = recipe.memory;
    const bool takeTurns = memory.unloadEncoders.value_or(false);
    const std::set<std::string> offloaded(sketch.blocks.begin(),
                                          sketch.blocks.begin() +
                                              std::min(memory.offloadBlocks.value_or(0), std::ssize(sketch.blocks)));
    Placement placement;
    for (const auto& [name, layer] : sketch.model->layersOf(Role::Denoiser)) {
        Keeping& keeping = placement.whileTraining[name];
        if (layer->isAdaptable() && !sketch.trainedWhole.contains(name)) {
            if (offloaded.contains(layer->block))
                keeping.place = Place::Host;
            if (memory.base != BaseFormat::Auto && Quantised::isWorthIt(layer->weight.tensor.sizes()))
                keeping.format = memory.base;
        }
        placement.whileEncoding[name] = takeTurns ? Keeping{Place::File} : keeping;
    }

    const auto unload = [&](Role role) {
        for (const auto& [name, layer] : sketch.model->layersOf(role))
            placement.whileTraining[name] = {Place::File};
    };
    if (takeTurns && !sketch.trains(Role::TextEncoder))
        unload(Role::TextEncoder);
    if ((takeTurns || recipe.preview.everySteps == 0) && recipe.loss.perceptual == 0)
        unload(Role::Autoencoder);
    return placement;
}

Keepings keepingsForDrawing(const ModelSettings& settings, const std::vector<Tuning>& tunings, uint64_t deviceBytes,
                            uint64_t hostBytes) {
    const std::unique_ptr<Family> sketch = openModel(settings, at::kMeta);
    sketch->loadShapes();
    Keepings keepings;
    for (const Tuning& tuning : tunings) {
        for (const auto& [name, tensor] : tuning.tensors) {
            deviceBytes -= std::min(deviceBytes, sizeof(float) * tensor.values());
            if (!isAddedTensor(name))
                keepings[layerOf(name)] = {Place::File}; // Until it is thawed.
        }
    }
    for (const Role role : {Role::Autoencoder, Role::Denoiser, Role::TextEncoder}) {
        for (const auto& [name, layer] : sketch->layersOf(role)) {
            const uint64_t bytes = layer->stored && !keepings.contains(name) ? layer->stored->bytes() : 0;
            if (bytes <= deviceBytes) {
                deviceBytes -= bytes;
            } else if (pinnedBytesFor(bytes) <= hostBytes && role == Role::Denoiser) {
                hostBytes -= pinnedBytesFor(bytes);
                keepings[name] = {Place::Host};
            } else {
                keepings[name] = {Place::File};
            }
        }
    }
    return keepings;
}

} // namespace burnish
