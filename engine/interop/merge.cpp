#include "interop/merge.h"

#include "core/text.h"
#include "models/family.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

using Sources = std::vector<WeightedDelta>;

bool adapts(const WeightDelta& delta, const std::string& name) {
    return name.ends_with(".weight") && delta.alphas.contains(layerOf(name));
}

at::Tensor summedChange(const Sources& sources, const std::string& name, const at::Tensor& base) {
    at::Tensor sum = at::zeros_like(base);
    for (const auto& [delta, weight] : sources) {
        const auto own = delta.tensors.find(name);
        const at::Tensor values = own != delta.tensors.end() ? own->second.read() : base;
        sum.add_(values.to(at::kFloat) - base.to(values.scalar_type()), weight); // A file's rounding is no change.
        if (adapts(delta, name))
            sum.add_(delta.readAdapter(layerOf(name)).delta([&] { return values.to(at::kFloat); }).view_as(sum),
                     weight);
    }
    return sum;
}

int64_t loraRankFor(const WeightDelta& delta, const std::string& layer) {
    return delta.methodOf(layer)->loraRank(delta.rankOf(layer));
}

// The concatenated up and down matrices of LoRAs are those of their sum.
LowRankFactors concatFactors(const Sources& sources, const std::string& layer) {
    std::vector<at::Tensor> ups;
    std::vector<at::Tensor> downs;
    for (const auto& [delta, weight] : sources) {
        const Adapter adapter = delta.readAdapter(layer);
        ups.push_back(adapter.parts.at(upSuffix).flatten(1) * (weight * adapter.scale()));
        downs.push_back(adapter.parts.at(downSuffix).flatten(1));
    }
    return {at::cat(ups, 1), at::cat(downs)};
}

// Where the LoRAs cancel, what is left is rounding, and counts as no change.
Approximation approximateSum(const LowRankFactors& joined, int64_t rank) {
    Approximation approximation = approximate(joined, rank);
    const double squaresOfTerms = sumOfSquares(joined.up * joined.down.square().sum(1).sqrt());
    if (approximation.kept.totalSquares < 1e-10 * squaresOfTerms && std::isfinite(squaresOfTerms))
        approximation.kept = {};
    return approximation;
}

class DeltaMerger {
public:
    DeltaMerger(const MergeOptions& options, const Family& model)
        : m_options(options), m_model(&model), m_layers(model.metaLayers()) {}

    MergeResult takeResult() { return std::move(m_result); }

    // Every source in `sources` changes the tensor `name`.
    void add(const std::string& name, const Sources& sources, bool isInAllSources) {
        const bool isFullTensor =
            std::ranges::any_of(sources, [&](const WeightedDelta& each) { return each.delta.tensors.contains(name); });
        if (isEmbeddingTensor(name))
            addEmbedding(name, sources);
        else if (isFullTensor &&
                 (m_options.extracts || (m_options.rank > 0 && isAdaptableWeight(name) && areLoraFiles(sources))))
            extract(name, sources);
        else if (isFullTensor)
            addFullTensor(name, sources);
        else if (m_options.averagesParts && isInAllSources && areSameNonLoraAdapters(sources, layerOf(name)))
            addMeanParts(layerOf(name), sources);
        else
            addLora(layerOf(name), sources);
    }

private:
    at::Tensor changeOf(const Sources& sources, const std::string& name) const {
        return summedChange(sources, name, m_model->storedTensor(name));
    }

    bool isAdaptableWeight(const std::string& name) const {
        return name.ends_with(".weight") && m_layers.at(layerOf(name))->isAdaptable();
    }

    static bool areLoraFiles(const Sources& sources) {
        return std::ranges::all_of(sources, [](const WeightedDelta& each) { return each.delta.fitsLoraFile(); });
    }

    static bool areSameNonLoraAdapters(const Sources& sources, const std::string& layer) {
        const WeightDelta& first = sources.front().delta;
        return first.methodOf(layer) != methods::lora() && std::ranges::all_of(sources, [&](const WeightedDelta& each) {
                   return each.delta.shapesOf(layer) == first.shapesOf(layer) &&
                          each.delta.alphas.at(layer) == first.alphas.at(layer);
               });
    }

    static at::Tensor meanOf(const Sources& sources, const std::string& name) {
        const LazyTensor& first = sources.front().delta.tensors.at(name);
        const at::Tensor sum = at::zeros(first.shape);
        double total = 0;
        for (const auto& [delta, weight] : sources) {
            if (delta.tensors.at(name).shape != first.shape)
                throw badInput(concat(first.file, " and ", delta.source, " differ in the size of `", name, "`."),
                               "Leave one of them out.");
            sum.add_(delta.tensors.at(name).read(), std::abs(weight));
            total += std::abs(weight);
        }
        return sum / total;
    }

    void addEmbedding(const std::string& name, const Sources& sources) {
        m_result.delta.tensors[name] = LazyTensor::of(meanOf(sources, name));
    }

    // Computed again when it is written, since all of them might not fit in memory.
    void addFullTensor(const std::string& name, const Sources& sources) {
        const at::Tensor change = changeOf(sources, name);
        m_result.kept[name] = {sumOfSquares(change)};
        m_result.delta.tensors[name] = {at::kFloat, change.sizes().vec(), sources.front().delta.source,
                                        [=, model = m_model] {
                                            const at::Tensor base = model->storedTensor(name);
                                            return summedChange(sources, name, base).add_(base);
                                        }};
        if (areLoraFiles(sources))
            m_result.delta.differences[name] = {
                at::kFloat, change.sizes().vec(), sources.front().delta.source,
                [=, model = m_model] { return summedChange(sources, name, model->storedTensor(name)); }};
    }

    void extract(const std::string& name, const Sources& sources) {
        const at::Tensor change = changeOf(sources, name);
        const double squares = sumOfSquares(change);
        if (squares == 0)
            return;
        if (!isAdaptableWeight(name)) {
            m_result.kept[name] = {squares, squares};
            m_result.leftOut.push_back(name);
            return;
        }
        keepLora(layerOf(name), approximate(change.flatten(1), m_options.rank), m_options.rank);
    }

    // Averages the adapters' tensors directly, since a LoRA of the same size could not represent them.
    void addMeanParts(const std::string& layer, const Sources& sources) {
        const std::string name = layer + ".weight";
        for (const auto& [suffix, part] : sources.front().delta.partsOf(layer))
            m_result.delta.tensors[layer + suffix] = LazyTensor::of(meanOf(sources, layer + suffix));
        m_result.delta.alphas[layer] = sources.front().delta.alphas.at(layer);
        const at::Tensor wanted = changeOf(sources, name).flatten(1);
        const at::Tensor actual = m_result.delta.readAdapter(layer).delta([&] { return m_model->storedTensor(name); });
        m_result.kept[name] = {sumOfSquares(wanted), sumOfSquares(wanted - actual)};
    }

    void addLora(const std::string& layer, const Sources& sources) {
        constexpr int64_t defaultAverageRank = 128;
        int64_t rank = 0;
        int64_t highest = 0;
        bool areLoras = true;
        for (const auto& [delta, weight] : sources) {
            rank += loraRankFor(delta, layer);
            highest = std::max(highest, loraRankFor(delta, layer));
            areLoras &= delta.methodOf(layer) == methods::lora();
        }
        if (m_options.isAverage)
            rank = areLoras ? highest : std::min(rank, std::max(highest, defaultAverageRank));
        if (m_options.rank > 0)
            rank = areLoras && !m_options.isAverage ? std::min(rank, m_options.rank) : m_options.rank;
        rank = std::min(rank, maxRank);
        keepLora(layer,
                 areLoras ? approximateSum(concatFactors(sources, layer), rank)
                          : approximate(changeOf(sources, layer + ".weight").flatten(1), rank),
                 rank);
    }

    // A small layer's matrices are padded with zeros, so that all have one rank.
    void keepLora(const std::string& layer, const Approximation& approximation, int64_t rank) {
        const PartShapes shapes =
            methods::lora()->shapes({.rank = rank}, m_layers.at(layer)->weight.tensor.sizes().vec());
        const int64_t padding = rank - approximation.factors.down.size(0);
        LazyTensors& tensors = m_result.delta.tensors;
        tensors[layer + upSuffix] =
            LazyTensor::of(at::pad(approximation.factors.up, {0, padding}).contiguous().view(shapes.at(upSuffix)));
        tensors[layer + downSuffix] = LazyTensor::of(
            at::pad(approximation.factors.down, {0, 0, 0, padding}).contiguous().view(shapes.at(downSuffix)));
        m_result.delta.alphas[layer] = static_cast<double>(rank);
        m_result.kept[layer + ".weight"] = approximation.kept;
    }

    MergeOptions m_options;
    const Family* m_model;
    LayerTable m_layers;
    MergeResult m_result;
};

} // namespace

RetainedNorm MergeResult::totalRetained() const {
    RetainedNorm all;
    for (const auto& [name, each] : kept)
        all.add(each);
    return all;
}

MergeResult mergeDeltas(const Sources& sources, const MergeOptions& options, const Family& model,
                        const StageProgress& onProgress) {
    std::map<std::string, Sources> byTensor; // Each source, reduced to one tensor's delta.
    for (const auto& [delta, weight] : sources) {
        std::map<std::string, WeightDelta> pieces;
        for (const auto& [name, tensor] : delta.tensors) {
            WeightDelta& piece =
                pieces.try_emplace(isAdapterTensor(name) ? layerOf(name) + ".weight" : name, WeightDelta{delta.source})
                    .first->second;
            piece.tensors[name] = tensor;
            if (const auto difference = delta.differences.find(name); difference != delta.differences.end())
                piece.differences.insert(*difference);
            if (isAdapterTensor(name))
                piece.alphas.insert(*delta.alphas.find(layerOf(name)));
        }
        for (auto& [name, piece] : pieces)
            byTensor[name].push_back({std::move(piece), weight});
    }

    DeltaMerger merger(options, model);
    int64_t done = 0;
    for (const auto& [name, contributors] : byTensor) {
        onProgress("Working through the tensors", done++, std::ssize(byTensor));
        merger.add(name, contributors, contributors.size() == sources.size());
    }
    return merger.takeResult();
}

} // namespace burnish
