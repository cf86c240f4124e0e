#include "models/tuning.h"

#include "core/error.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <ranges>

namespace burnish {

bool Tuning::isAdaptersOnly() const {
    return !tensors.empty() && std::ranges::all_of(tensors | std::views::keys, isAdapterTensor);
}

LoraAdapter Tuning::readAdapter(const std::string& layer) const {
    return {tensors.at(layer + downSuffix).read().to(at::kFloat), tensors.at(layer + upSuffix).read().to(at::kFloat),
            alphas.at(layer)};
}

void Tuning::requireFits(const LayerTable& layers) const {
    const auto foreign = [&](const std::string& cause) {
        return badInput(
            concat(source, " does not fit this model: ", cause, "."),
            "Use the model that it was trained on (--model on the command line). Without one, it is the starter.");
    };
    std::map<std::string, Shape> shapes;
    for (const auto& [name, layer] : layers)
        for (const auto& [own, tensor] : layer->ownTensors())
            shapes[own] = tensor.sizes().vec();
    for (const auto& [name, alpha] : alphas) {
        if (!layers.contains(name) || !layers.at(name)->isAdaptable())
            throw foreign(concat("there is no layer `", name, "` to adapt"));
        std::tie(shapes[name + downSuffix], shapes[name + upSuffix]) = layers.at(name)->adapterShapes(rankOf(name));
    }
    for (const auto& [name, tensor] : tensors) {
        if (!shapes.contains(name))
            throw foreign(concat("there is no tensor `", name, "`"));
        if (shapes[name] != tensor.shape)
            throw foreign(concat("`", name, "` is ", formatShape(tensor.shape), " in the file, and ",
                                 formatShape(shapes[name]), " in the model"));
    }
}

NamedTensors Tuning::applyTo(const LayerTable& layers) const {
    requireFits(layers);
    for (const auto& [name, alpha] : alphas)
        layers.at(name)->adapt(rankOf(name), alpha, 0);
    const at::NoGradGuard noGradients;
    NamedTensors applied;
    for (const auto& [name, tensor] : tensors) {
        LayerHandle& layer = *layers.at(layerOf(name));
        applied[name] = (isAdapterTensor(name) ? layer.adapterTensors() : layer.thaw()).at(name).copy_(tensor.read());
    }
    return applied;
}

LazyTensor Tuning::tuned(const std::string& name, const LazyTensor& base) const {
    const LazyTensor& own = tensors.contains(name) ? tensors.at(name) : base;
    const std::string layer = layerOf(name);
    if (!name.ends_with(".weight") || !alphas.contains(layer))
        return own;
    const Tuning adapter{
        source, {*tensors.find(layer + downSuffix), *tensors.find(layer + upSuffix)}, {*alphas.find(layer)}};
    return {at::kFloat, own.shape, source, [=] { return adapter.readAdapter(layer).effect().add_(own.read()); }};
}

} // namespace burnish
