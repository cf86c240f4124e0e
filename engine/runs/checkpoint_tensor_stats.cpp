#include "runs/checkpoint_tensor_stats.h"

#include "core/text.h"
#include "formats/packed_tensor.h"
#include "formats/safetensors.h"
#include "runs/manifest.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// A tensor's values, and how often each occurs. A large one of 16 bits is counted by bit pattern, which is far quicker.
class Tally {
public:
    explicit Tally(const at::Tensor& tensor) {
        constexpr int64_t patterns = 1 << 16;
        if (tensor.element_size() != 2 || tensor.numel() < patterns) {
            m_values = tensor.to(at::kFloat);
            return;
        }
        m_values = at::arange(patterns).to(at::kShort).view(tensor.scalar_type()).to(at::kFloat);
        m_times.resize(patterns);
        for (const uint16_t bits : std::span(static_cast<const uint16_t*>(tensor.const_data_ptr()), tensor.numel()))
            ++m_times[bits];
    }

    void forEachFinite(const auto& visit) const {
        const std::span values(m_values.const_data_ptr<float>(), m_values.numel());
        for (size_t index = 0; index < values.size(); ++index)
            if (const int64_t times = m_times.empty() ? 1 : m_times[index]; times > 0 && std::isfinite(values[index]))
                visit(values[index], times);
    }

private:
    at::Tensor m_values;
    std::vector<int64_t> m_times; // Empty if each occurs once.
};

std::string storedTypeOf(const LazyTensor& tensor) {
    if (tensor.packed)
        return tensor.packed->packing.name();
    return tensor.unsupportedType.empty() ? std::string(nameOfType(tensor.type)) : tensor.unsupportedType;
}

} // namespace

std::vector<TensorInfo> describeTensors(const LazyTensors& tensors) {
    std::vector<TensorInfo> described;
    for (const auto& [name, tensor] : tensors)
        described.push_back({tensor.file, name, storedTypeOf(tensor), tensor.shape});
    std::ranges::sort(described, naturallyBefore, &TensorInfo::name);
    return described;
}

TensorStats statsOf(const LazyTensor& tensor, size_t bins) {
    const Tally tally(tensor.read());
    TensorStats stats{.values = tensor.values(), .nonFinite = tensor.values(), .min = HUGE_VAL, .max = -HUGE_VAL};
    tally.forEachFinite([&](double value, int64_t times) {
        stats.nonFinite -= times;
        stats.min = std::min(stats.min, value);
        stats.max = std::max(stats.max, value);
        stats.zeros += value == 0 ? times : 0;
        stats.mean += value * static_cast<double>(times);
        stats.norm += value * value * static_cast<double>(times);
    });
    stats.histogram.resize(bins);
    const auto count = static_cast<double>(stats.values - stats.nonFinite);
    if (count == 0)
        return {.values = stats.values, .nonFinite = stats.nonFinite, .histogram = stats.histogram};
    stats.mean /= count;
    stats.norm = std::sqrt(stats.norm);

    const double binsPerUnit = stats.max > stats.min ? static_cast<double>(bins) / (stats.max - stats.min) : 0;
    tally.forEachFinite([&](double value, int64_t times) {
        stats.deviation += (value - stats.mean) * (value - stats.mean) * static_cast<double>(times);
        stats.histogram[std::min(bins - 1, static_cast<size_t>((value - stats.min) * binsPerUnit))] += times;
    });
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
