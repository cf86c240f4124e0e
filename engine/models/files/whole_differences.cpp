#include "models/files/whole_differences.h"

#include "adapters/dora.h"
#include "core/text.h"
#include "models/files/adapter_key.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// The trainable tensors of a model that need not be loaded. They stay in their files.
class BaseTensors {
public:
    explicit BaseTensors(const Family& model) : m_pipeline(&model.pipeline()), m_layers(model.metaLayers()) {}

    const LayerTable& layers() const { return m_layers; }

    LazyTensor tensor(const std::string& name, const fs::path& source) {
        const NamedTensors own = m_layers.at(layerOf(name))->ownTensors();
        if (!own.contains(name))
            throw misfit(source, concat("there is no tensor `", name, "`"));
        const std::string component = componentOf(name);
        if (!m_stored.contains(component))
            m_stored[component] = m_pipeline->tensorsOf(component);
        const auto stored = m_stored[component].find(pathOf(name));
        if (stored == m_stored[component].end())
            throw badInput(concat(m_pipeline->source, " lacks the tensor `", name, "`."), "Download the model again.");
        return stored->second.as(at::kFloat).reshaped(own.at(name).sizes().vec());
    }

private:
    const Pipeline* m_pipeline;
    LayerTable m_layers;
    std::map<std::string, LazyTensors> m_stored; // By component.
};

void addToBase(WeightDelta& delta, const std::string& name, const LazyTensor& difference, BaseTensors& base) {
    const LazyTensor stored = base.tensor(name, delta.source);
    if (difference.shape != stored.shape)
        throw shapeMisfit(delta.source, name, difference.shape, stored.shape);
    const LazyTensor sum{at::kFloat, stored.shape, delta.source, [=] { return stored.read().add_(difference.read()); }};
    if (!delta.tensors.emplace(name, sum).second)
        throw badInput(concat(delta.source, " changes `", name, "` twice."), "Save or download it again.");
    delta.differences[name] = difference;
}

// `adapter` holds that of one layer.
LazyTensor changeBy(const WeightDelta& adapter, const LazyTensor& weight) {
    const std::string layer = adapter.alphas.begin()->first;
    const PartShapes parts = adapter.shapesOf(layer);
    const Shape matrix{weight.shape[0], fanInOf(weight.shape)};
    if (const Shape shape = changeShapeOf(parts); shape != matrix || !isMatrix(weight.shape))
        throw shapeMisfit(adapter.source, layer + ".weight", shape, matrix);
    if (const std::optional<DoraAxis> axis = axisOf(parts))
        if (const Shape wanted = axis == DoraAxis::Inputs ? Shape{1, weight.shape[1]} : Shape{weight.shape[0]};
            parts.at(magnitudeSuffix) != wanted)
            throw shapeMisfit(adapter.source, layer + magnitudeSuffix, parts.at(magnitudeSuffix), wanted);
    return {at::kFloat, weight.shape, adapter.source, [=] {
                Adapter plain = adapter.readAdapter(layer);
                const auto magnitudes = plain.parts.extract(magnitudeSuffix);
                for (auto& [suffix, part] : plain.parts)
                    part = part.flatten(1);
                if (!magnitudes)
                    return plain.delta().reshape(weight.shape);
                const at::Tensor values = weight.read().flatten(1);
                return (withMagnitudes(values + plain.delta(), magnitudes.mapped()) - values).reshape(weight.shape);
            }};
}

void addFusedAdapter(WeightDelta& delta, const WeightDelta& adapter, const FusedLayer& fused, BaseTensors& base) {
    const std::string component = componentOf(adapter.alphas.begin()->first);
    std::vector<std::string> names;
    std::vector<LazyTensor> weights;
    weights.reserve(fused.members.size());
    for (const std::string& member : fused.members)
        weights.push_back(base.tensor(names.emplace_back(concat(component, ".", member, ".weight")), delta.source));
    const LazyTensor change = changeBy(adapter, fused.joined(weights));
    for (size_t member = 0; member < names.size(); ++member)
        addToBase(delta, names[member], fused.rowsOf(member, change), base);
}

bool couldBeTrained(const PartShapes& parts, const LayerHandle& layer) {
    return layer.isAdaptable() && isCompleteAdapter(parts) &&
           !groupsMatching(parts, layer.weight.tensor.sizes().vec()).empty();
}

} // namespace

Shape changeShapeOf(PartShapes parts) {
    parts.erase(magnitudeSuffix);
    if (!isCompleteAdapter(parts))
        return {};
    Adapter shapesOnly;
    for (const auto& [suffix, shape] : parts)
        shapesOnly.parts[suffix] = at::empty(shape, at::kMeta).flatten(1);
    return shapesOnly.delta().sizes().vec();
}

void addDifferencesToBase(WeightDelta& delta, const Family& model) {
    BaseTensors base(model);
    for (const auto& [name, stored] : LazyTensors(delta.tensors)) {
        if (!isDifference(name))
            continue;
        delta.tensors.erase(name);
        const std::string layer = layerOf(name);
        const double scale = name.ends_with(loraBiasSuffix) && delta.tensors.contains(layer + upSuffix)
                                 ? delta.alphas.at(layer) / static_cast<double>(delta.rankOf(layer))
                                 : 1;
        const LazyTensor difference{at::kFloat, stored.shape, stored.file,
                                    [scale, read = stored.read] { return read().to(at::kFloat).mul_(scale); }};
        addToBase(delta, layer + (name.ends_with(weightDifferenceSuffix) ? ".weight" : ".bias"), difference, base);
    }
}

std::vector<std::string> makeOtherAdaptersWhole(WeightDelta& delta, const std::map<std::string, FusedLayer>& fused,
                                                const Family& model) {
    BaseTensors base(model);
    std::vector<std::string> layers;
    for (const auto& [layer, alpha] : std::map(delta.alphas)) {
        if (!fused.contains(layer) && couldBeTrained(delta.shapesOf(layer), *base.layers().at(layer)))
            continue;
        const WeightDelta adapter = delta.extractAdapter(layer);
        if (const std::string name = layer + ".weight"; !fused.contains(layer))
            addToBase(delta, name, changeBy(adapter, base.tensor(name, delta.source)), base);
        else
            addFusedAdapter(delta, adapter, fused.at(layer), base);
        layers.push_back(layer);
    }
    return layers;
}

void joinAdaptersWithDifferences(WeightDelta& delta, const std::vector<FusedLayer>& fused, const Family& model) {
    BaseTensors base(model);
    const std::string prefix = model.pipeline().family->denoiser().name + ".";
    const auto differs = [&](const std::string& path) { return delta.differences.contains(prefix + path + ".weight"); };
    for (const FusedLayer& module : fused) {
        if (std::ranges::none_of(module.members, differs))
            continue;
        for (const std::string& path : module.members)
            if (const std::string name = prefix + path + ".weight";
                !differs(path) && delta.alphas.contains(prefix + path))
                addToBase(delta, name, changeBy(delta.extractAdapter(prefix + path), base.tensor(name, delta.source)),
                          base);
    }
}

} // namespace burnish
