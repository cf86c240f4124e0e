#include "runs/checkpoint_tensor_stats.h"

#include "core/text.h"
#include "formats/safetensors.h"
#include "runs/manifest.h"

#include <ATen/ATen.h>

#include <ranges>

namespace burnish {

std::vector<TensorInfo> describeTensors(const LazyTensors& tensors) {
    std::vector<TensorInfo> described;
    for (const auto& [name, tensor] : tensors)
        described.push_back({tensor.file, name, std::string(nameOfType(tensor.type)), tensor.shape});
    std::ranges::sort(described, naturallyBefore, &TensorInfo::name);
    return described;
}

TensorStats statsOf(const LazyTensor& tensor, size_t bins) {
    const at::Tensor floats = tensor.read().to(at::kFloat);
    const std::span all(floats.const_data_ptr<float>(), floats.numel());
    auto finite = all | std::views::filter([](float value) { return std::isfinite(value); });
    TensorStats stats{.values = floats.numel(), .nonFinite = floats.numel() - std::ranges::distance(finite)};
    stats.histogram.resize(bins);
    if (finite.empty())
        return stats;

    const auto count = static_cast<double>(stats.values - stats.nonFinite);
    stats.min = stats.max = finite.front();
    for (const double value : finite) {
        stats.min = std::min(stats.min, value);
        stats.max = std::max(stats.max, value);
        stats.zeros += value == 0 ? 1 : 0;
        stats.mean += value;
        stats.norm += value * value;
    }
    stats.mean /= count;
    stats.norm = std::sqrt(stats.norm);

    const double binsPerUnit = stats.max > stats.min ? static_cast<double>(bins) / (stats.max - stats.min) : 0;
    for (const double value : finite) {
        stats.deviation += (value - stats.mean) * (value - stats.mean);
        ++stats.histogram[std::min(bins - 1, static_cast<size_t>((value - stats.min) * binsPerUnit))];
    }
    stats.deviation = std::sqrt(stats.deviation / count);
    return stats;
}

std::vector<TensorInfo> listTensors(const fs::path& checkpoint) {
    std::vector<TensorInfo> tensors;
    for (const std::string name : {weightsName, emaFileName, optimizerName})
        if (name == weightsName || isFile(checkpoint / name))
            std::ranges::move(describeTensors(SafetensorsFile(checkpoint / name).lazy()), std::back_inserter(tensors));
    return tensors;
}

std::vector<TensorStats> readTensorStats(const std::vector<TensorInfo>& tensors, size_t bins) {
    std::vector<TensorStats> stats;
    std::map<fs::path, LazyTensors> files;
    for (const TensorInfo& tensor : tensors) {
        if (!files.contains(tensor.file))
            files[tensor.file] = SafetensorsFile(tensor.file).lazy();
        stats.push_back(statsOf(files[tensor.file].at(tensor.name), bins));
    }
    return stats;
}

} // namespace burnish
