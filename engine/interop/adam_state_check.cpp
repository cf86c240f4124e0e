#include "interop/adam_state_check.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// A strided subsample of the tensor, normalised to unit length (or zeros).
at::Tensor directionOf(const at::Tensor& tensor) {
    constexpr int64_t maxValues = 1 << 16;
    const at::Tensor values = tensor.flatten().slice(0, 0, std::nullopt, 1 + tensor.numel() / maxValues);
    return values / values.norm().clamp_min(1e-30);
}

// The starting value of a randomly initialised matrix is not known.
bool hasKnownInit(const std::string& name) {
    return !isAddedTensor(name) || startsAtZero(name);
}

std::optional<std::string> findUnverifiedAmong(const std::vector<std::string>& names, const LazyTensors& moments,
                                               const WeightDelta& delta, const Family& model) {
    constexpr double margin = 3; // In deviations of the cosine between unrelated directions.
    std::vector<at::Tensor> updates;
    updates.reserve(names.size());
    for (const std::string& name : names)
        updates.push_back(directionOf(-moments.at(name + ".exp_avg").read() /
                                      (moments.at(name + ".exp_avg_sq").read().sqrt() + 1e-12)));
    const at::Tensor candidates = at::stack(updates);
    const double minCosine = std::min(0.5, margin / std::sqrt(static_cast<double>(candidates.size(1))));
    for (int64_t index = 0; index < std::ssize(names); ++index) {
        const std::string& name = names[index];
        if (!hasKnownInit(name))
            continue;
        const at::Tensor weight = delta.tensors.at(name).read().to(at::kFloat);
        const at::Tensor cosines =
            candidates.mv(directionOf(isAddedTensor(name) ? weight : weight - model.storedTensor(name)));
        if (cosines.argmax().item<int64_t>() != index || cosines[index].item<double>() < minCosine)
            return name;
    }
    return std::nullopt;
}

} // namespace

std::optional<std::string> findUnverifiedMoments(const LazyTensors& moments, const WeightDelta& delta,
                                                 const Family& model) {
    std::map<Shape, int64_t> counts;
    std::map<Shape, std::vector<std::string>> sameShape;
    for (const auto& [name, tensor] : delta.tensors) {
        ++counts[tensor.shape];
        if (moments.contains(name + ".exp_avg"))
            sameShape[tensor.shape].push_back(name);
    }
    std::erase_if(sameShape, [&](const auto& each) { return counts.at(each.first) == 1; });
    bool hasProof = false; // Randomly initialised matrices go by the order of the others.
    for (const auto& [shape, names] : sameShape) {
        if (std::optional<std::string> unproven = findUnverifiedAmong(names, moments, delta, model))
            return unproven;
        hasProof = hasProof || std::ranges::any_of(names, hasKnownInit);
    }
    return hasProof || sameShape.empty() ? std::nullopt : std::optional(sameShape.begin()->second.front());
}

} // namespace burnish
