#include "runs/tensor_stats.h"

#include "core/text.h"
#include "formats/safetensors.h"
#include "runs/manifest.h"

#include <ATen/ATen.h>

#include <ranges>

namespace burnish {

std::vector<StoredTensor> describeTensors(const LazyTensors& tensors) {
    std::vector<StoredTensor> described;
    for (const auto& [name, tensor] : tensors)
        described.push_back({tensor.file, name, std::string(nameOfType(tensor.type)), tensor.shape});
    std::ranges::sort(described, naturallyBefore, &StoredTensor::name);
    return described;
}

TensorStats factsOf(const LazyTensor& tensor, size_t bins) {
    const at::Tensor floats = tensor.read().to(at::kFloat);
    const std::span all(floats.const_data_ptr<float>(), floats.numel());
    auto finite = all | std::views::filter([](float value) { return std::isfinite(value); });
    TensorStats facts{.values = floats.numel(), .nonFinite = floats.numel() - std::ranges::distance(finite)};
    facts.histogram.resize(bins);
    if (finite.empty())
        return facts;

    const auto count = static_cast<double>(facts.values - facts.nonFinite);
    facts.least = facts.most = finite.front();
    for (const double value : finite) {
        facts.least = std::min(facts.least, value);
        facts.most = std::max(facts.most, value);
        facts.zeros += value == 0 ? 1 : 0;
        facts.mean += value;
        facts.norm += value * value;
    }
    facts.mean /= count;
    facts.norm = std::sqrt(facts.norm);

    const double binsPerUnit = facts.most > facts.least ? static_cast<double>(bins) / (facts.most - facts.least) : 0;
    for (const double value : finite) {
        facts.deviation += (value - facts.mean) * (value - facts.mean);
        ++facts.histogram[std::min(bins - 1, static_cast<size_t>((value - facts.least) * binsPerUnit))];
    }
    facts.deviation = std::sqrt(facts.deviation / count);
    return facts;
}

std::vector<StoredTensor> listTensors(const fs::path& checkpoint) {
    std::vector<StoredTensor> tensors;
    for (const std::string name : {weightsName, averagesName, optimizerName})
        if (name == weightsName || isFile(checkpoint / name))
            std::ranges::move(describeTensors(SafetensorsFile(checkpoint / name).lazy()), std::back_inserter(tensors));
    return tensors;
}

std::vector<TensorStats> examine(const std::vector<StoredTensor>& tensors, size_t bins) {
    std::vector<TensorStats> facts;
    std::map<fs::path, LazyTensors> files;
    for (const StoredTensor& tensor : tensors) {
        if (!files.contains(tensor.file))
            files[tensor.file] = SafetensorsFile(tensor.file).lazy();
        facts.push_back(factsOf(files[tensor.file].at(tensor.name), bins));
    }
    return facts;
}

} // namespace burnish
