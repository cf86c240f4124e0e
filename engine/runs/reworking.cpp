#include "runs/reworking.h"

#include "core/text.h"
#include "models/family.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

using Sources = std::vector<WeightedTuning>;

bool adapts(const Tuning& tuning, const std::string& name) {
    return name.ends_with(".weight") && tuning.alphas.contains(layerOf(name));
}

at::Tensor summedChange(const Sources& sources, const std::string& name, const at::Tensor& base) {
    at::Tensor sum = at::zeros_like(base);
    for (const auto& [tuning, weight] : sources) {
        const auto own = tuning.tensors.find(name);
        const at::Tensor values = own != tuning.tensors.end() ? own->second.read() : base;
        sum.add_(values.to(at::kFloat) - base.to(values.scalar_type()), weight); // A file's rounding is no change.
        if (adapts(tuning, name))
            sum.add_(tuning.readAdapter(layerOf(name)).effect([&] { return values.to(at::kFloat); }).view_as(sum),
                     weight);
    }
    return sum;
}

// A LoHa reaches the square of its rank, and a DoRA or a LoKr any rank at all.
int64_t loraRankFor(const Tuning& tuning, const std::string& layer) {
    const int64_t rank = tuning.rankOf(layer);
    if (tuning.methodOf(layer) == Method::Lora)
        return rank;
    if (tuning.methodOf(layer) == Method::Dora)
        return rank + approximationRank;
    return tuning.methodOf(layer) == Method::Loha ? std::min(rank * rank, std::max(rank, 2 * approximationRank))
                                                  : std::clamp(rank, approximationRank, 2 * approximationRank);
}

// Side by side, the halves of LoRAs are those of their sum.
Halves joinHalves(const Sources& sources, const std::string& layer) {
    std::vector<at::Tensor> ups;
    std::vector<at::Tensor> downs;
    for (const auto& [tuning, weight] : sources) {
        const Adapter adapter = tuning.readAdapter(layer);
        ups.push_back(adapter.parts.at(upSuffix).flatten(1) * (weight * adapter.scale()));
        downs.push_back(adapter.parts.at(downSuffix).flatten(1));
    }
    return {at::cat(ups, 1), at::cat(downs)};
}

// Where the LoRAs cancel, what is left is rounding, and counts as no change.
Approximation approximateSum(const Halves& joined, int64_t rank) {
    Approximation nearest = approximate(joined, rank);
    const double squaresOfTerms = squaresOf(joined.up * joined.down.square().sum(1).sqrt());
    if (nearest.kept.wholeSquares < 1e-10 * squaresOfTerms && std::isfinite(squaresOfTerms))
        nearest.kept = {};
    return nearest;
}

class Reworker {
public:
    Reworker(const Reworking& how, const Family& model) : m_how(how), m_model(&model), m_layers(model.outline()) {}

    Reworked takeResult() { return std::move(m_result); }

    // Each of the sources changes that tensor.
    void add(const std::string& name, const Sources& sources, bool areAll) {
        const bool isOwn = std::ranges::any_of(
            sources, [&](const WeightedTuning& each) { return each.tuning.tensors.contains(name); });
        if (isWordTensor(name))
            addWord(name, sources);
        else if (isOwn && m_how.extracts)
            extract(name, sources);
        else if (isOwn)
            addOwn(name, sources);
        else if (m_how.averagesParts && areAll && areAlikeButNoLoras(sources, layerOf(name)))
            addMeanParts(layerOf(name), sources);
        else
            addLora(layerOf(name), sources);
    }

private:
    at::Tensor changeOf(const Sources& sources, const std::string& name) const {
        return summedChange(sources, name, m_model->storedTensor(name));
    }

    static bool areAlikeButNoLoras(const Sources& sources, const std::string& layer) {
        const Tuning& first = sources.front().tuning;
        return first.methodOf(layer) != Method::Lora && std::ranges::all_of(sources, [&](const WeightedTuning& each) {
                   return each.tuning.shapesOf(layer) == first.shapesOf(layer) &&
                          each.tuning.alphas.at(layer) == first.alphas.at(layer);
               });
    }

    static at::Tensor meanOf(const Sources& sources, const std::string& name) {
        const LazyTensor& first = sources.front().tuning.tensors.at(name);
        const at::Tensor sum = at::zeros(first.shape);
        double total = 0;
        for (const auto& [tuning, weight] : sources) {
            if (tuning.tensors.at(name).shape != first.shape)
                throw badInput(concat(first.file, " and ", tuning.source, " differ in the size of `", name, "`."),
                               "Leave one of them out.");
            sum.add_(tuning.tensors.at(name).read(), std::abs(weight));
            total += std::abs(weight);
        }
        return sum / total;
    }

    void addWord(const std::string& name, const Sources& sources) {
        m_result.tuning.tensors[name] = LazyTensor::of(meanOf(sources, name));
    }

    // Worked out again when it is written, since all of them might not fit in memory.
    void addOwn(const std::string& name, const Sources& sources) {
        const at::Tensor change = changeOf(sources, name);
        m_result.kept[name] = {squaresOf(change)};
        m_result.tuning.tensors[name] = {at::kFloat, change.sizes().vec(), sources.front().tuning.source,
                                         [=, model = m_model] {
                                             const at::Tensor base = model->storedTensor(name);
                                             return summedChange(sources, name, base).add_(base);
                                         }};
    }

    void extract(const std::string& name, const Sources& sources) {
        const at::Tensor change = changeOf(sources, name);
        const double squares = squaresOf(change);
        if (squares == 0)
            return;
        if (!name.ends_with(".weight") || !m_layers.at(layerOf(name))->isAdaptable()) {
            m_result.kept[name] = {squares, squares};
            m_result.leftOut.push_back(name);
            return;
        }
        keepLora(layerOf(name), approximate(change.flatten(1), m_how.rank), m_how.rank);
    }

    // No LoRA of their size could hold what these do.
    void addMeanParts(const std::string& layer, const Sources& sources) {
        const std::string name = layer + ".weight";
        for (const auto& [suffix, part] : sources.front().tuning.partsOf(layer))
            m_result.tuning.tensors[layer + suffix] = LazyTensor::of(meanOf(sources, layer + suffix));
        m_result.tuning.alphas[layer] = sources.front().tuning.alphas.at(layer);
        const at::Tensor wanted = changeOf(sources, name).flatten(1);
        const at::Tensor got = m_result.tuning.readAdapter(layer).effect([&] { return m_model->storedTensor(name); });
        m_result.kept[name] = {squaresOf(wanted), squaresOf(wanted - got)};
    }

    void addLora(const std::string& layer, const Sources& sources) {
        constexpr int64_t usualInAverage = 128;
        int64_t rank = 0;
        int64_t highest = 0;
        bool areLoras = true;
        for (const auto& [tuning, weight] : sources) {
            rank += loraRankFor(tuning, layer);
            highest = std::max(highest, loraRankFor(tuning, layer));
            areLoras &= tuning.methodOf(layer) == Method::Lora;
        }
        if (m_how.isAverage)
            rank = areLoras ? highest : std::min(rank, std::max(highest, usualInAverage));
        if (m_how.rank > 0)
            rank = areLoras && !m_how.isAverage ? std::min(rank, m_how.rank) : m_how.rank;
        rank = std::min(rank, maxRank);
        keepLora(layer,
                 areLoras ? approximateSum(joinHalves(sources, layer), rank)
                          : approximate(changeOf(sources, layer + ".weight").flatten(1), rank),
                 rank);
    }

    // A small layer's halves are filled up with zeros, so that all have one rank.
    void keepLora(const std::string& layer, const Approximation& nearest, int64_t rank) {
        const PartShapes shapes = adapterShapes({.rank = rank}, m_layers.at(layer)->weight.tensor.sizes().vec());
        const int64_t spare = rank - nearest.halves.down.size(0);
        LazyTensors& tensors = m_result.tuning.tensors;
        tensors[layer + upSuffix] =
            LazyTensor::of(at::pad(nearest.halves.up, {0, spare}).contiguous().view(shapes.at(upSuffix)));
        tensors[layer + downSuffix] =
            LazyTensor::of(at::pad(nearest.halves.down, {0, 0, 0, spare}).contiguous().view(shapes.at(downSuffix)));
        m_result.tuning.alphas[layer] = static_cast<double>(rank);
        m_result.kept[layer + ".weight"] = nearest.kept;
    }

    Reworking m_how;
    const Family* m_model;
    LayerTable m_layers;
    Reworked m_result;
};

} // namespace

Kept Reworked::keptInAll() const {
    Kept all;
    for (const auto& [name, each] : kept)
        all.add(each);
    return all;
}

std::string formatShare(double share) {
    return formatFixed(std::floor(1000 * share + 1e-3) / 10, 1) + " %";
}

Reworked rework(const Sources& sources, const Reworking& how, const Family& model, const StageProgress& onProgress) {
    std::map<std::string, Sources> byTensor; // Each with no more than bears on that tensor.
    for (const auto& [tuning, weight] : sources) {
        std::map<std::string, Tuning> pieces;
        for (const auto& [name, tensor] : tuning.tensors) {
            Tuning& piece =
                pieces.try_emplace(isAdapterTensor(name) ? layerOf(name) + ".weight" : name, Tuning{tuning.source})
                    .first->second;
            piece.tensors[name] = tensor;
            if (isAdapterTensor(name))
                piece.alphas.insert(*tuning.alphas.find(layerOf(name)));
        }
        for (auto& [name, piece] : pieces)
            byTensor[name].push_back({std::move(piece), weight});
    }

    Reworker reworker(how, model);
    int64_t done = 0;
    for (const auto& [name, changers] : byTensor) {
        onProgress("Working through the tensors", done++, std::ssize(byTensor));
        reworker.add(name, changers, changers.size() == sources.size());
    }
    return reworker.takeResult();
}

} // namespace burnish
