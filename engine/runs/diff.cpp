#include "runs/diff.h"

#include "core/error.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "models/family.h"
#include "models/files/delta_reader.h"
#include "runs/base_model.h"
#include "runs/saved_state.h"

#include <ATen/ATen.h>
#include <set>

namespace burnish {
namespace {

// The name's prefix up to its first index, such as unet.down_blocks.0, or else its first two parts.
std::string blockOf(const std::string& tensor) {
    std::vector<std::string> parts = split(layerOf(tensor), '.');
    const auto isNumber = [](const std::string& part) {
        return part.find_first_not_of("0123456789") == std::string::npos;
    };
    const auto number = std::ranges::find_if(parts, isNumber);
    const bool numbered = number != parts.end() && (number - parts.begin() <= 2 || !parts[1].ends_with("block"));
    parts.resize(numbered ? number - parts.begin() + 1 : std::min<size_t>(2, parts.size()));
    return join(parts, ".");
}

// The L2 norm in float64, in chunks to bound the memory.
double normOf(const at::Tensor& tensor) {
    double squares = 0;
    for (const at::Tensor& piece : tensor.flatten().split(1 << 18))
        squares += piece.to(at::kDouble).square().sum().item<double>();
    return std::sqrt(squares);
}

// A base model whose weights stay in its files. It is opened when it is first needed.
class LazyBaseModel {
public:
    explicit LazyBaseModel(ModelSettings settings) : m_settings(std::move(settings)) {}

    const Family& model() {
        if (m_model)
            return *m_model;
        if (m_settings.base.empty())
            throw badInput("These cannot be compared without the model that they were trained on.",
                           "Give it with --model.");
        requireBaseExists(m_settings.base);
        m_model = openModel(m_settings, at::kMeta);
        for (const Role role : {Role::TextEncoder, Role::Denoiser})
            m_model->load(role);
        m_layers = m_model->trainableLayers();
        return *m_model;
    }

    bool isNamed() const { return !m_settings.base.empty(); }
    bool isOpen() const { return m_model != nullptr; }

    at::Tensor read(const std::string& name) {
        const Family& opened = model();
        const auto layer = m_layers.find(layerOf(name));
        if (layer == m_layers.end() || !layer->second->ownTensors().contains(name))
            throw badInput(concat("The model ", m_settings.base, " has no tensor `", name, "`."),
                           "Compare checkpoints of one model, or a checkpoint with its own base.");
        return opened.storedTensor(name);
    }

private:
    ModelSettings m_settings;
    std::unique_ptr<Family> m_model;
    LayerTable m_layers;
};

class SideReader {
public:
    SideReader(const DiffSide& side, LazyBaseModel& base, const Notify& notify) : m_base(&base) {
        if (side.checkpoint)
            m_delta = weightDeltaOf(*side.checkpoint);
        else if (!side.file.empty())
            m_delta =
                readDelta(openWeights(side.file), WeightsKind::Live, base.isNamed() ? &base.model() : nullptr, notify);
    }

    void addNames(std::set<std::string>& names) const {
        for (const auto& [name, tensor] : m_delta.tensors)
            names.insert(isAdapterTensor(name) ? layerOf(name) + ".weight" : name);
    }

    const std::string& otherVae() const { return m_delta.otherVae; }
    bool stores(const std::string& name) const { return m_delta.tensors.contains(name); }

    // An embedding that this side lacks counts as zeros.
    at::Tensor weight(const std::string& name, const SideReader& other) const {
        if (stores(name))
            return m_delta.tensors.at(name).read().to(at::kFloat);
        return isEmbeddingTensor(name) ? at::zeros(other.m_delta.tensors.at(name).shape) : m_base->read(name);
    }

    // The adapter's ΔW; undefined if the layer has none.
    at::Tensor adapterDelta(const std::string& name) const {
        const std::string layer = layerOf(name);
        return name.ends_with(".weight") && m_delta.alphas.contains(layer)
                   ? m_delta.readAdapter(layer).delta([&] { return weight(name, *this); })
                   : at::Tensor();
    }

private:
    LazyBaseModel* m_base;
    WeightDelta m_delta;
};

TensorChange compareTensor(const std::string& name, const SideReader& a, const SideReader& b) {
    const at::Tensor deltaA = a.adapterDelta(name);
    const at::Tensor deltaB = b.adapterDelta(name);
    const auto add = [&](const at::Tensor& sum, const at::Tensor& term, double factor) {
        if (term.defined() && (term.numel() != sum.numel() || term.size(0) != sum.size(0))) // ΔW is 2-D.
            throw badInput(concat("`", name, "` is ", formatShape(sum.sizes()), " on one side and ",
                                  formatShape(term.sizes()), " on the other."),
                           "Compare checkpoints of one model, or a checkpoint with its own base.");
        return term.defined() ? sum.add_(term.view_as(sum), factor) : sum;
    };

    if (deltaA.defined() && deltaB.defined() && !a.stores(name) && !b.stores(name)) {
        const double distance = normOf(add(deltaB.clone(), deltaA, -1));
        if (const double size = normOf(deltaA); size > 0 || distance == 0)
            return {name, distance, size, true};
    }
    // The weights are subtracted before ΔW is added, or rounding would lose it.
    const at::Tensor weightA = a.weight(name, b);
    const at::Tensor difference = add(add(add(b.weight(name, a), weightA, -1), deltaB, 1), deltaA, -1);
    return {name, normOf(difference), normOf(add(weightA, deltaA, 1))};
}

void compareManifests(Diff& diff, const Manifest& first, const Manifest& last) {
    diff.sameBase = withoutFrozenAdapters(first.baseFingerprints) == withoutFrozenAdapters(last.baseFingerprints);
    diff.settings = changesBetween(first.draft().resolveStored(), last.draft().resolveStored());
    if (first.dataFingerprint != last.dataFingerprint)
        diff.settings.push_back(
            {"pictures", concat("\"", first.dataFingerprint, "\""), concat("\"", last.dataFingerprint, "\"")});
}

} // namespace

bool Diff::identical() const {
    return sameBase && std::ranges::all_of(tensors, [](const TensorChange& change) { return change.distance == 0; });
}

std::vector<std::string> Diff::unmovedLayers() const {
    std::set<std::string> seen;
    for (const TensorChange& change : tensors)
        if (change.distance != 0)
            seen.insert(layerOf(change.name));
    std::vector<std::string> layers;
    for (const TensorChange& change : tensors)
        if (seen.insert(layerOf(change.name)).second)
            layers.push_back(layerOf(change.name));
    return layers;
}

Diff compare(const DiffSides& sides, const Notify& notify, const std::function<void(int64_t, int64_t)>& onProgress) {
    Diff diff;
    if (sides.a.checkpoint && sides.b.checkpoint)
        compareManifests(diff, sides.a.checkpoint->manifest, sides.b.checkpoint->manifest);

    LazyBaseModel baseA(sides.a.base);
    LazyBaseModel baseB(sides.b.base);
    const SideReader a(sides.a, baseA, notify);
    const SideReader b(sides.b, diff.sameBase ? baseA : baseB, notify);
    std::set<std::string> names;
    a.addNames(names);
    b.addNames(names);
    for (const std::string& name : names) {
        onProgress(std::ssize(diff.tensors), std::ssize(names));
        diff.tensors.push_back(compareTensor(name, a, b));
        if (diff.tensors.size() % 32 == 0) // What is released must be faulted in again.
            releaseFreedMemory();
    }
    std::ranges::sort(diff.tensors, naturallyBefore, &TensorChange::name);

    if (!diff.sameBase)
        notify(notices::BaseDiffers{notices::BaseCheck::DiffSides});
    if (a.otherVae() != b.otherVae())
        diff.sameBase = false;
    for (const auto& [base, side] :
         {std::pair(&baseA, sides.a.checkpoint ? &sides.a : &sides.b), std::pair(&baseB, &sides.b)}) {
        if (!base->isOpen() || !side->checkpoint)
            continue;
        if (const std::string part =
                differingComponent(side->checkpoint->manifest.baseFingerprints, base->model().fingerprints());
            !part.empty()) {
            diff.sameBase = false;
            notify(notices::BaseDiffers{notices::BaseCheck::Diff, part});
        }
    }
    return diff;
}

std::vector<BlockChange> byBlock(const std::vector<TensorChange>& tensors) {
    const bool mixed = !std::ranges::all_of(tensors, &TensorChange::ofAdapters);
    std::vector<BlockChange> blocks;
    for (const TensorChange& change : tensors) {
        const std::string name = blockOf(change.name) + (mixed && change.ofAdapters ? " (adapters)" : "");
        const auto block = std::ranges::find(blocks, name, &BlockChange::name);
        (block != blocks.end() ? *block : blocks.emplace_back(BlockChange{name})).tensors.push_back(change);
    }
    for (BlockChange& block : blocks) {
        TensorChange total;
        for (const TensorChange& change : block.tensors) {
            total.distance = std::hypot(total.distance, change.distance);
            total.size = std::hypot(total.size, change.size);
        }
        block.relative = total.relative();
    }
    return blocks;
}

} // namespace burnish
