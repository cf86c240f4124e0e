#include "models/weight_delta.h"

#include "core/error.h"
#include "core/text.h"
#include "models/layer_groups.h"
#include "recipe/embedding_token.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <set>

namespace burnish {

Error misfit(const fs::path& source, const std::string& cause) {
    return badInput(concat(source, " does not fit this model: ", cause, "."), otherModelRemedy).about({"model.base"});
}

Error shapeMisfit(const fs::path& source, const std::string& tensor, const Shape& inFile, const Shape& inModel) {
    return misfit(source, concat("`", tensor, "` is ", formatShape(inFile), " in the file, and ", formatShape(inModel),
                                 " in the model"));
}

Error incompleteAdapter(const fs::path& source, const std::string& layer) {
    return badInput(
        concat(source, ": the adapter of `", layer, "` lacks a matrix, or its matrices do not fit together."),
        "Save or download it again.");
}

bool WeightDelta::fitsLoraFile() const {
    return !tensors.empty() && std::ranges::all_of(tensors | std::views::keys, [&](const std::string& name) {
        return isAddedTensor(name) || differences.contains(name);
    });
}

bool WeightDelta::isAdaptersOnly() const {
    return !tensors.empty() && hasOnlyAddedTensors(tensors);
}

std::vector<std::string> WeightDelta::describeAdditions() const {
    std::set<std::string> tokens;
    for (const auto& [name, tensor] : tensors)
        if (isEmbeddingTensor(name))
            tokens.insert(tokenOf(name));
    std::vector<std::string> phrases;
    if (!alphas.empty())
        phrases.push_back(counted(std::ssize(alphas), "adapter"));
    if (!tokens.empty())
        phrases.push_back(counted(std::ssize(tokens), "embedding"));
    if (!differences.empty())
        phrases.push_back(counted(std::ssize(differences), "whole difference"));
    return phrases;
}

LazyTensors WeightDelta::partsOf(const std::string& layer) const {
    LazyTensors parts;
    for (const AdapterPart& part : adapterParts())
        if (const auto tensor = tensors.find(layer + part.suffix); tensor != tensors.end())
            parts[part.suffix] = tensor->second;
    return parts;
}

PartShapes WeightDelta::shapesOf(const std::string& layer) const {
    PartShapes shapes;
    for (const auto& [suffix, part] : partsOf(layer))
        shapes[suffix] = part.shape;
    return shapes;
}

Adapter WeightDelta::readAdapter(const std::string& layer) const {
    Adapter adapter{.alpha = alphas.at(layer)};
    for (const auto& [suffix, part] : partsOf(layer))
        adapter.parts[suffix] = part.read().to(at::kFloat);
    return adapter;
}

bool WeightDelta::hasDoraAlong(DoraAxis axis) const {
    return std::ranges::any_of(alphas, [&](const auto& each) { return axisOf(shapesOf(each.first)) == axis; });
}

WeightDelta WeightDelta::extractAdapter(const std::string& layer) {
    WeightDelta taken{source, prefixed(layer, partsOf(layer))};
    taken.alphas.insert(alphas.extract(layer));
    for (const auto& [name, part] : taken.tensors)
        tensors.erase(name);
    return taken;
}

WeightDelta WeightDelta::extractAdapters(const std::function<bool(const std::string& layer)>& isWanted) {
    WeightDelta taken{source};
    for (const auto& [layer, alpha] : std::map(alphas)) {
        if (!isWanted(layer))
            continue;
        taken.alphas[layer] = alpha;
        taken.tensors.merge(extractAdapter(layer).tensors);
    }
    return taken;
}

std::map<std::string, Group> WeightDelta::groupsOn(const LayerTable& layers) const {
    const auto weightOf = [&](const std::string& layer) { return layers.at(layer)->weight.tensor.sizes().vec(); };
    std::map<std::string, PartShapes> unassigned;
    std::vector<Group> candidates;
    for (const auto& [layer, alpha] : alphas) {
        const PartShapes& parts = unassigned[layer] = shapesOf(layer);
        for (const Group& group : groupsMatching(parts, weightOf(layer)))
            if (std::ranges::count(candidates, group) == 0)
                candidates.push_back(group);
    }

    std::map<std::string, Group> groups;
    while (!unassigned.empty()) {
        const auto fits = [&](const Group& group, const auto& entry) {
            return group.method->shapes(group, weightOf(entry.first)) == entry.second;
        };
        const auto coverage = [&](const Group& group) {
            return std::ranges::count_if(unassigned, std::bind_front(fits, group));
        };
        const Group best = std::ranges::max(candidates, {}, coverage);
        std::erase_if(unassigned, [&](const auto& entry) {
            if (fits(best, entry))
                groups.emplace(entry.first, best).first->second.alpha = alphas.at(entry.first);
            return groups.contains(entry.first);
        });
    }
    return groups;
}

void WeightDelta::requireFits(const LayerTable& layers) const {
    std::map<std::string, Shape> shapes;
    for (const auto& [name, layer] : layers)
        for (const auto& [own, tensor] : layer->ownTensors())
            shapes[own] = tensor.sizes().vec();
    for (const auto& [name, alpha] : alphas) {
        if (!layers.contains(name) || !layers.at(name)->isAdaptable())
            throw misfit(source, concat("there is no layer `", name, "` to adapt"));
        const Shape weight = layers.at(name)->weight.tensor.sizes().vec();
        const std::vector<Group> groups = groupsMatching(shapesOf(name), weight);
        shapes.merge(trainedShapes(groups.empty() ? groupFor(shapesOf(name)) : groups.front(), *layers.at(name)));
    }
    for (const auto& [name, tensor] : tensors) {
        if (const auto layer = layers.find(layerOf(name));
            isEmbeddingTensor(name) && isValidToken(tokenOf(name)) && layer != layers.end() && layer->second->tokenize)
            shapes[name] = {tensor.values() == 0 || tensor.shape.empty() ? 1 : tensor.shape.front(),
                            layer->second->weight.tensor.size(1)};
        if (!shapes.contains(name))
            throw misfit(source, concat("there is no tensor `", name, "`"));
        if (shapes[name] != tensor.shape)
            throw shapeMisfit(source, name, tensor.shape, shapes[name]);
    }
}

NamedTensors WeightDelta::applyTo(const LayerTable& layers) const {
    requireFits(layers);
    for (const auto& [name, alpha] : alphas)
        layers.at(name)->adapter = Adapter{.alpha = alpha};

    const at::NoGradGuard noGradients;
    NamedTensors applied;
    for (const auto& [name, tensor] : tensors) {
        LayerHandle& layer = *layers.at(layerOf(name));
        if (isAddedTensor(name)) {
            applied[name] = at::empty(tensor.shape, layer.device);
        } else if (name.ends_with(".bias")) { // Its weight may stay frozen, and so small.
            applied[name] = layer.bias;
            layer.castBias.reset();
        } else {
            applied[name] = layer.unfreeze().at(name);
        }
        applied[name].copy_(tensor.read());
        if (isEmbeddingTensor(name))
            layer.embeddings[tokenOf(name)] = applied[name];
        else if (isAdapterTensor(name))
            layer.adapter.value().parts[name.substr(layer.name.size())] = applied[name];
    }
    return applied;
}

LazyTensor WeightDelta::applyToTensor(const std::string& name, const LazyTensor& base) const {
    const LazyTensor& own = tensors.contains(name) ? tensors.at(name) : base;
    const std::string layer = layerOf(name);
    if (!name.ends_with(".weight") || !alphas.contains(layer))
        return own;
    const WeightDelta adapter{source, prefixed(layer, partsOf(layer)), {*alphas.find(layer)}};
    return {at::kFloat, own.shape, source, [=, read = own.packed ? own.as(at::kFloat).read : own.read] {
                return adapter.readAdapter(layer).delta(read).view(own.shape).add_(read());
            }};
}

} // namespace burnish
