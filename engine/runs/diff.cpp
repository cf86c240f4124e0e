#include "runs/diff.h"

#include "core/error.h"
#include "core/machine.h"
#include "core/text.h"
#include "formats/safetensors.h"
#include "models/family.h"

#include <ATen/ATen.h>
#include <set>

namespace burnish {
namespace {

std::string layerOf(const std::string& tensor) {
    return tensor.substr(0, tensor.rfind('.'));
}

// Up to the first number, or else the first two parts.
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

// In doubles, but a piece at a time.
double normOf(const at::Tensor& tensor) {
    double squares = 0;
    for (const at::Tensor& piece : tensor.flatten().split(1 << 18))
        squares += piece.to(at::kDouble).square().sum().item<double>();
    return std::sqrt(squares);
}

// A base model whose weights stay in its files. It is opened when it is first needed.
class Base {
public:
    explicit Base(ModelSettings settings) : m_settings(std::move(settings)) {}

    const Family& model() {
        if (m_model)
            return *m_model;
        if (m_settings.base != starterModel && !isFolder(m_settings.base))
            throw badInput(concat("The base model is no longer at ", m_settings.base, "."),
                           "Point to its new place (--model on the command line).");
        m_model = openModel(m_settings, at::kMeta);
        for (const Role role : {Role::TextEncoder, Role::Denoiser})
            m_model->load(role);
        m_layers = m_model->trainableLayers();
        return *m_model;
    }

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

class Reader {
public:
    Reader(const DiffSide& side, Base& base) : m_base(&base) {
        if (side.checkpoint) {
            m_file.emplace(side.checkpoint->folder / weightsName);
            m_adapters = side.checkpoint->manifest.adapters;
        }
    }

    void addNames(std::set<std::string>& names) const {
        if (m_file)
            for (const auto& [name, entry] : m_file->entries())
                names.insert(isAdapterTensor(name) ? layerOf(layerOf(name)) + ".weight" : name);
    }

    bool stores(const std::string& name) const { return m_file && m_file->entries().contains(name); }
    at::Tensor weight(const std::string& name) const { return stores(name) ? m_file->read(name) : m_base->read(name); }

    // Undefined where there is no adapter.
    at::Tensor effect(const std::string& name) const {
        const std::string layer = layerOf(name);
        if (!name.ends_with(".weight") || !m_adapters.contains(layer))
            return {};
        return LoraAdapter{m_file->read(layer + downSuffix), m_file->read(layer + upSuffix), m_adapters.at(layer).alpha}
            .effect();
    }

private:
    Base* m_base;
    std::optional<SafetensorsFile> m_file;
    std::map<std::string, Manifest::Adapter> m_adapters;
};

TensorChange changeOf(const std::string& name, const Reader& a, const Reader& b) {
    const at::Tensor effectA = a.effect(name);
    const at::Tensor effectB = b.effect(name);
    const auto add = [&](const at::Tensor& sum, const at::Tensor& term, double factor) {
        if (term.defined() && term.sizes() != sum.sizes())
            throw badInput(concat("`", name, "` is ", formatShape(sum.sizes()), " on one side and ",
                                  formatShape(term.sizes()), " on the other."),
                           "Compare checkpoints of one model, or a checkpoint with its own base.");
        return term.defined() ? sum.add_(term, factor) : sum;
    };

    if (effectA.defined() && effectB.defined() && !a.stores(name) && !b.stores(name)) {
        const double distance = normOf(add(effectB.clone(), effectA, -1));
        if (const double size = normOf(effectA); size > 0 || distance == 0)
            return {name, distance, size, true};
    }
    // The weights are subtracted before the effects come in, which their rounding would otherwise swallow.
    const at::Tensor weightA = a.weight(name);
    const at::Tensor difference = add(add(add(b.weight(name), weightA, -1), effectB, 1), effectA, -1);
    return {name, normOf(difference), normOf(add(weightA, effectA, 1))};
}

DiffSide openSide(const std::string& given, const Notify& notify) {
    const fs::path path = resolvePath(given);
    if (given.empty() || (given == starterModel && !isFolder(path)))
        return {.base = {.base = given}};
    if (isFile(path / "model_index.json"))
        return {.base = {.base = path}};
    Checkpoint checkpoint = openCheckpoint(path, notify);
    const ModelSettings base = checkpoint.draft().model();
    return {std::move(checkpoint), base};
}

} // namespace

DiffSides openSides(const std::string& a, const std::string& b, const Notify& notify) {
    DiffSides sides{openSide(a, notify), openSide(b, notify)};
    if (!sides.a.checkpoint && !sides.b.checkpoint)
        throw badInput("Neither side is a checkpoint.", "Give two runs or checkpoints, or one and its base model.");
    for (auto [model, trained] : {std::pair(&sides.a, &sides.b), std::pair(&sides.b, &sides.a)}) {
        if (model->checkpoint)
            continue;
        if (!model->base.base.empty())
            trained->base.base = model->base.base;
        model->base = trained->base;
    }
    return sides;
}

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
    const Manifest& first = (sides.a.checkpoint ? sides.a : sides.b).checkpoint->manifest;
    const Manifest& last = (sides.b.checkpoint ? sides.b : sides.a).checkpoint->manifest;
    Diff diff{.sameBase = first.baseFingerprints == last.baseFingerprints,
              .settings = changesBetween(first.draft().resolveStored(), last.draft().resolveStored())};
    if (first.dataFingerprint != last.dataFingerprint)
        diff.settings.push_back(
            {"pictures", concat("\"", first.dataFingerprint, "\""), concat("\"", last.dataFingerprint, "\"")});

    Base baseA(sides.a.base);
    Base baseB(sides.b.base);
    const Reader a(sides.a, baseA);
    const Reader b(sides.b, diff.sameBase ? baseA : baseB);
    std::set<std::string> names;
    a.addNames(names);
    b.addNames(names);
    for (const std::string& name : names) {
        onProgress(std::ssize(diff.tensors), std::ssize(names));
        diff.tensors.push_back(changeOf(name, a, b));
        releaseFreedMemory();
    }
    std::ranges::sort(diff.tensors, naturallyBefore, &TensorChange::name);

    if (!diff.sameBase)
        notify("The two were trained on different base models. Only the tensors that they trained are compared.");
    for (const auto& [base, manifest] : {std::pair(&baseA, &first), std::pair(&baseB, &last)}) {
        if (!base->isOpen())
            continue;
        if (const std::string part = differingComponent(manifest->baseFingerprints, base->model().fingerprints());
            !part.empty()) {
            diff.sameBase = false;
            notify(concat("The base model's ", part,
                          " is not the one that was trained on, so these changes are not those of training."));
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
