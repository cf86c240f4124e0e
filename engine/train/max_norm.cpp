#include "train/max_norm.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// [rank, rank] for each `down` and `up`, by name.
NamedTensors gramMatrices(const std::vector<Stack>& stacks) {
    NamedTensors grams;
    for (const Stack& stack : stacks) {
        const bool isUp = stack.names.front().ends_with(upSuffix);
        if (!isUp && !stack.names.front().ends_with(downSuffix))
            continue;
        const at::Tensor rows = isUp ? stack.weights.flatten(2).mT() : stack.weights.flatten(2);
        const Tensors each = rows.bmm(rows.mT()).unbind();
        for (size_t index = 0; index < each.size(); ++index)
            grams[stack.names[index]] = each[index];
    }
    return grams;
}

// [layers]. A LoRA's product is never formed, since |up down|² is the sum of (upᵀ up) * (down downᵀ).
at::Tensor squaredLoraNorms(const LayerTable& layers, const NamedTensors& grams) {
    Tensors ups;
    Tensors downs;
    for (const auto& [name, layer] : layers) {
        ups.push_back(grams.at(name + upSuffix));
        downs.push_back(grams.at(name + downSuffix));
    }
    return (at::stack(ups) * at::stack(downs)).sum({1, 2}) * std::pow(layers.begin()->second->adapter->scale(), 2);
}

at::Tensor squaredDeltaNorms(const LayerTable& layers) {
    Tensors squares;
    for (const auto& [name, layer] : layers)
        squares.push_back(layer->adapter->delta().square().sum());
    return at::stack(squares);
}

// By the name of each tensor that is a factor of its adapter's delta.
NamedTensors maxNormFactors(const MatchedGroup& group, const NamedTensors& grams, double maxNorm) {
    const bool isLora = group.settings.method->findPart(upSuffix) != nullptr;
    const at::Tensor squares = isLora ? squaredLoraNorms(group.layers, grams) : squaredDeltaNorms(group.layers);
    const Tensors ratios = (squares / (maxNorm * maxNorm)).clamp_min(1).pow(isLora ? -0.25 : -0.5).unbind();
    NamedTensors factors;
    for (size_t index = 0; const auto& [name, layer] : group.layers) {
        const NamedTensors& parts = layer->adapter->parts;
        const at::Tensor& ratio = ratios[index++];
        for (const auto& [suffix, part] : parts)
            if (suffix != magnitudeSuffix) // The other methods' layers differ in how many parts they have.
                factors[name + suffix] = isLora ? ratio : ratio.pow(1 / static_cast<double>(parts.size()));
    }
    return factors;
}

} // namespace

void applyMaxNorm(const TrainedParameters& parameters, std::span<const MatchedGroup> groups, double maxNorm) {
    const NoGradGuard noGrad;
    const NamedTensors grams = gramMatrices(parameters.stacks());
    NamedTensors factors;
    for (const MatchedGroup& group : groups)
        if (group.settings.isAdapter() &&
            std::ranges::count(parameters.groups(), group.settings.name, &TrainedGroup::name) > 0)
            factors.merge(maxNormFactors(group, grams, maxNorm));
    for (const Stack& stack : parameters.stacks()) {
        if (!factors.contains(stack.names.front()))
            continue;
        Tensors own;
        for (const std::string& name : stack.names)
            own.push_back(factors.at(name));
        stack.weights.view({std::ssize(own), -1}).mul_(at::stack(own).unsqueeze(1));
    }
}

} // namespace burnish
