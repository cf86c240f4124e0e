#include "train/memory/placement.h"

#include "compute/block_swap.h"
#include "compute/cpu_caching_allocator.h"
#include "compute/quantised.h"
#include "models/frozen_adapters.h"

namespace burnish {
namespace {

// An embedding stays, since reading it whole would take as much room.
void streamTextEncoders(WeightPlacements& placements, const Family& model, uint64_t bytes) {
    for (const auto& [name, layer] : model.layersOf(Role::TextEncoder)) {
        if (bytes > 0 && layer->isAdaptable()) {
            placements[name] = {Place::File};
            bytes -= std::min(bytes, layer->bytesIn(BaseFormat::Stored));
        }
    }
}

} // namespace

MetaModel::MetaModel(const Recipe& recipe) : model(openModel(recipe.model, at::kMeta)) {
    model->loadShapes();
    attachFrozenAdapters(*model, recipe.model.adapters, AdapterUse::Both, recipe.precision);
    for (const auto& [name, layer] : model->layersOf(Role::Denoiser)) {
        isStoredInInt8 |= layer->keepsFileCodesIn(BaseFormat::Int8);
        for (const FrozenAdapter& frozen : layer->frozenAdapters)
            if (frozen.changesWeight())
                merged.insert(name);
    }
    groups = matchGroups(recipe.groups, model->trainableLayers());
    for (const auto& [settings, layers] : groups)
        for (const auto& [name, layer] : layers)
            if (settings.method == methods::full())
                fullyTrained.insert(name);
            else if (settings.method != methods::lora())
                merged.insert(name);

    std::map<std::string, int64_t> sizes;
    for (const auto& [name, layer] : model->layersOf(Role::Denoiser))
        if (layer->stored && !layer->block.empty() && !fullyTrained.contains(name))
            sizes[layer->block] += layer->stored->values();
    for (const auto& [block, size] : sizes)
        blocks.push_back(block);
    std::ranges::sort(blocks, {}, [&](const std::string& block) { return std::pair(-sizes[block], block); });
}

bool MetaModel::trains(Role role) const {
    return anyTrains(groups, model->layersOf(role));
}

Matmul MetaModel::matmulFor(BaseFormat format) const {
    return format == BaseFormat::Stored && isStoredInInt8 ? Matmul::Int8 : burnish::matmulFor(format);
}

BaseFormat MetaModel::baseFor(Matmul matmul) const {
    if (matmul == Matmul::Fp8)
        return BaseFormat::Fp8;
    return isStoredInInt8 ? BaseFormat::Stored : BaseFormat::Int8;
}

void PlacementPlan::beginTraining(const Family& model) const {
    for (const Place place : {Place::File, Place::Host, Place::Device}) {
        LayerTable layers = model.layers();
        std::erase_if(layers,
                      [&](const auto& layer) { return placementOf(whileTraining, layer.first).place != place; });
        setPlacements(layers, whileTraining);
        trimArena();
    }
}

PlacementPlan placementFor(const Recipe& recipe, const MetaModel& metaModel, uint64_t streamedBytes) {
    const MemorySettings& memory = recipe.memory;
    const bool unloadsEncoders = memory.unloadEncoders.value_or(false);
    const std::set<std::string> offloaded(metaModel.blocks.begin(),
                                          metaModel.blocks.begin() +
                                              std::min(memory.offloadBlocks.value_or(0), std::ssize(metaModel.blocks)));
    PlacementPlan plan;
    for (const auto& [name, layer] : metaModel.model->layersOf(Role::Denoiser)) {
        WeightPlacement& placement = plan.whileTraining[name];
        if (layer->isAdaptable() && !metaModel.fullyTrained.contains(name)) {
            if (offloaded.contains(layer->block))
                placement.place = Place::Host;
            if (memory.base != BaseFormat::Auto && Quantised::isWorthIt(layer->weight.tensor.sizes()))
                placement.format = memory.base;
            if (!metaModel.merged.contains(name))
                placement.precision = recipe.precision;
            const bool hasCodes = placement.format != BaseFormat::Stored || layer->keepsFileCodesIn(BaseFormat::Int8);
            placement.multipliesIn8Bits =
                recipe.multipliesIn8Bits() && hasCodes && layer->isMatrix() && !metaModel.merged.contains(name);
        }
        plan.whileEncoding[name] = unloadsEncoders ? WeightPlacement{Place::File} : placement;
    }

    const auto unload = [&](Role role) {
        for (const auto& [name, layer] : metaModel.model->layersOf(role))
            plan.whileTraining[name] = {Place::File};
    };
    if (unloadsEncoders && !metaModel.trains(Role::TextEncoder)) {
        unload(Role::TextEncoder);
        streamTextEncoders(plan.whileEncoding, *metaModel.model, streamedBytes);
    }
    if ((unloadsEncoders || recipe.preview.everySteps == 0) && recipe.loss.perceptual == 0)
        unload(Role::Autoencoder);
    return plan;
}

WeightPlacements placementsForInference(const Recipe& recipe, const std::vector<WeightDelta>& deltas,
                                        uint64_t deviceBytes, uint64_t hostBytes) {
    const std::unique_ptr<Family> metaModel = openModel(recipe.model, at::kMeta);
    metaModel->loadShapes();
    uint64_t swappedBytes = 0;
    WeightPlacements placements;
    for (const WeightDelta& delta : deltas) {
        for (const auto& [name, tensor] : delta.tensors) {
            deviceBytes -= std::min(deviceBytes, sizeof(float) * tensor.values());
            if (!isAddedTensor(name) && name.ends_with(".weight"))
                placements[layerOf(name)] = {Place::File}; // Until it is unfrozen.
        }
    }
    for (const Role role : {Role::Autoencoder, Role::Denoiser, Role::TextEncoder}) {
        for (const auto& [name, layer] : metaModel->layersOf(role)) {
            if (!layer->stored || placements.contains(name))
                continue;
            const uint64_t bytes = layer->stored->storedBytes();
            const Precision cast = role == Role::Denoiser && layer->isAdaptable() ? recipe.precision : Precision::Auto;
            if (bytes <= deviceBytes) {
                deviceBytes -= bytes;
                placements[name] = {.precision = cast};
            } else if (role == Role::Denoiser && BlockSwap::hostBytesFor(swappedBytes + bytes) <= hostBytes) {
                swappedBytes += bytes;
                placements[name] = {.place = Place::Host, .precision = cast};
            } else {
                placements[name] = {Place::File};
            }
        }
    }
    return placements;
}

} // namespace burnish
