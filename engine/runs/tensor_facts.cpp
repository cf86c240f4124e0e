#include "runs/tensor_facts.h"

#include "core/text.h"
#include "formats/safetensors.h"
#include "runs/manifest.h"

#include <ATen/ATen.h>
#include <ranges>

namespace burnish {
namespace {

TensorFacts factsOf(const at::Tensor& tensor, size_t bins) {
    const at::Tensor floats = tensor.to(at::kFloat);
    const std::span all(floats.const_data_ptr<float>(), floats.numel());
    auto finite = all | std::views::filter([](float value) { return std::isfinite(value); });
    TensorFacts facts{.values = floats.numel(), .nonFinite = floats.numel() - std::ranges::distance(finite)};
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

} // namespace

std::vector<StoredTensor> listTensors(const fs::path& checkpointOrFile) {
    std::vector<fs::path> files{checkpointOrFile};
    if (isFolder(checkpointOrFile)) {
        files = {checkpointOrFile / weightsName};
        for (const char* name : {averagesName, optimizerName})
            if (isFile(checkpointOrFile / name))
                files.push_back(checkpointOrFile / name);
    }
    std::vector<StoredTensor> tensors;
    for (const fs::path& path : files) {
        const SafetensorsFile file(path);
        const auto first = std::ssize(tensors);
        for (const auto& [name, entry] : file.entries())
            tensors.push_back({path, name, std::string(nameOfType(entry.type)), entry.shape});
        std::ranges::sort(tensors.begin() + first, tensors.end(), naturallyBefore, &StoredTensor::name);
    }
    return tensors;
}

std::vector<TensorFacts> examine(const std::vector<StoredTensor>& tensors, size_t bins) {
    std::vector<TensorFacts> facts;
    std::optional<SafetensorsFile> file;
    for (const StoredTensor& tensor : tensors) {
        if (!file || file->path() != tensor.file)
            file.emplace(tensor.file);
        facts.push_back(factsOf(file->read(tensor.name), bins));
    }
    return facts;
}

} // namespace burnish
