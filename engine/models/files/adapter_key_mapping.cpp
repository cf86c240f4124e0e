#include "models/files/adapter_key_mapping.h"

#include "core/text.h"
#include "formats/comfy_quant.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

struct SuffixAlias {
    std::string foreign;
    std::string diffusers;
};

std::vector<SuffixAlias> listSuffixAliases() {
    std::vector<SuffixAlias> endings;
    for (const AdapterPart& part : adapterParts()) {
        endings.push_back({part.suffix, part.suffix});
        if (!part.kohyaSuffix.empty())
            endings.push_back({part.kohyaSuffix, part.suffix});
        for (const std::string& foreign : part.otherSuffixes)
            endings.push_back({foreign, part.suffix});
    }
    endings.insert(endings.end(), {{".base_layer.weight", ".weight"},
                                   {".base_layer.bias", ".bias"},
                                   {".alpha", alphaSuffix},
                                   {".weight", ".weight"},
                                   {".scale", ".weight"},
                                   {".bias", ".bias"}});
    return endings;
}

const SuffixAlias* suffixAliasOf(const std::string& name) {
    static const std::vector<SuffixAlias> endings = listSuffixAliases();
    const auto found =
        std::ranges::find_if(endings, [&](const SuffixAlias& each) { return name.ends_with(each.foreign); });
    return found == endings.end() ? nullptr : &*found;
}

// The whole name, if it has no known suffix.
std::string moduleOf(const std::string& name, const SuffixAlias* ending) {
    return name.substr(0, name.size() - (ending == nullptr ? 0 : ending->foreign.size()));
}

// LyCORIS's `dora_scale` is [1, in, ...] or [out, 1, ...]. PEFT's magnitude is [out] or [1, out, 1, 1].
LazyTensor normaliseMagnitudeShape(const LazyTensor& tensor, const SuffixAlias& ending) {
    if (ending.diffusers != magnitudeSuffix)
        return tensor;
    const bool isAlongInputs = tensor.shape.size() > 1 && tensor.shape[0] == 1 &&
                               (tensor.shape.size() == 2 || ending.foreign == doraScaleSuffix);
    return tensor.reshaped(isAlongInputs ? Shape{1, tensor.values()} : Shape{tensor.values()});
}

std::string withUnderscores(std::string name) {
    std::ranges::replace(name, '.', '_');
    return name;
}

// A canonical lookup key: underscores for dots, and no wrapper modules such as base_model.
std::string canonicalKey(const std::string& module) {
    std::string spelling = "_" + withUnderscores(upgradeLegacyKey(module + "."));
    for (const std::string_view wrapper :
         {"_base_model_", "_text_model_", "_diffusion_model_", "_model_", "_processor_"})
        for (size_t offset = spelling.find(wrapper); offset != std::string::npos; offset = spelling.find(wrapper))
            spelling.erase(offset, wrapper.size() - 1);
    for (const std::string role : {"q", "k", "v", "out"}) // diffusers once named CLIP's projections as a UNet's.
        if (const std::string older = concat("_self_attn_to_", role, "_"); spelling.ends_with(older))
            return concat(spelling.substr(0, spelling.size() - older.size()), "_self_attn_", role, "_proj_");
    return spelling.ends_with("_to_out_") ? spelling + "0_" : spelling;
}

// The prefixes that a component's layers may have. For the denoiser and the first text encoder it is optional.
std::vector<std::string> prefixesOf(const std::string& name, const Pipeline& pipeline) {
    const ComponentSpec& component = pipeline.spec(name);
    if (component.role != Role::TextEncoder)
        return {"", name + ".", "lora_unet.", "lora_transformer.", "lycoris."};
    if (const std::string& module = component.moduleInDenoiser; !module.empty())
        return {name + ".", module + ".", concat("lora_unet.", module, "."), concat("lycoris.", module, ".")};
    const auto number = std::ranges::count_if(pipeline.family->components, [&](const ComponentSpec& each) {
        return each.isOfTransformers() && each.name <= name;
    });
    std::vector prefixes{name + ".", concat("lora_te", number, ".")};
    if (number == 1)
        prefixes.insert(prefixes.end(), {"", "lora_te."});
    if (!component.adapterNames.kohyaPrefix.empty())
        prefixes.push_back(component.adapterNames.kohyaPrefix + ".");
    if (pipeline.family->hasSplitFiles())
        std::ranges::copy(component.prefixes, std::back_inserter(prefixes));
    return prefixes;
}

NameTable denoiserNames(NameTable (*makeNames)(const ConfigFile&), const Pipeline& pipeline) {
    return makeNames != nullptr ? makeNames(pipeline.denoiserConfig()) : NameTable();
}

} // namespace

ToKohyaKeys::ToKohyaKeys(const Pipeline& pipeline) : m_pipeline(&pipeline) {
    const AdapterNames& names = pipeline.family->denoiser().adapterNames;
    m_originalNames =
        denoiserNames(names.layout == AdapterLayout::OriginalNames ? names.originalNames : names.kohyaNames, pipeline);
}

std::string ToKohyaKeys::operator()(const std::string& layer) const {
    const std::string path = pathOf(layer);
    const ComponentSpec& denoiser = m_pipeline->family->denoiser();
    if (componentOf(layer) == denoiser.name && denoiser.adapterNames.layout != AdapterLayout::Kohya)
        return denoiser.adapterNames.prefix + m_originalNames.toForeign(path);
    // kohya's name is `lora_unet_` and the original layer name, even for a DiT.
    if (const std::string original = m_originalNames.toForeign(path);
        componentOf(layer) == unetName || (!isTextEncoder(componentOf(layer)) && original != path))
        return withUnderscores("lora_unet." + original);
    const ComponentSpec& component = m_pipeline->spec(componentOf(layer));
    if (component.adapterNames.kohyaPrefix.empty())
        return component.adapterNames.prefix + path;
    return withUnderscores(concat(component.adapterNames.kohyaPrefix, ".", m_pipeline->storedPath(layer)));
}

ToDiffusersKeys::ToDiffusersKeys(const Family* model) : m_model(model) {
    if (model == nullptr)
        return;
    m_layers = model->metaLayers();
    const Pipeline& pipeline = model->pipeline();
    const ComponentSpec& denoiser = pipeline.family->denoiser();
    const NameTable original = denoiserNames(denoiser.adapterNames.originalNames, pipeline);
    for (const auto& [name, layer] : m_layers) {
        for (const std::string& prefix : prefixesOf(componentOf(name), pipeline)) {
            m_layerByCanonicalKey[canonicalKey(prefix + pathOf(name))] = name;
            m_layerByCanonicalKey[canonicalKey(prefix + original.toForeign(pathOf(name)))] = name;
        }
    }
    for (const FusedLayer& fused : fusedLayersOf(pipeline))
        for (const std::string& prefix : prefixesOf(denoiser.name, pipeline))
            if (m_layers.contains(concat(denoiser.name, ".", fused.members.front())))
                m_fusedByCanonicalKey[canonicalKey(prefix + fused.originalName)] = fused;
}

LazyTensors ToDiffusersKeys::splitFusedLayers(const LazyTensors& tensors) const {
    LazyTensors renamed;
    std::map<std::string, LazyTensors> bySpelling;
    for (const auto& [name, tensor] : tensors) {
        const SuffixAlias* ending = suffixAliasOf(name);
        const std::string spelling = canonicalKey(moduleOf(name, ending));
        if (ending == nullptr || !m_fusedByCanonicalKey.contains(spelling) ||
            !bySpelling[spelling].emplace(ending->diffusers, normaliseMagnitudeShape(tensor, *ending)).second)
            renamed[name] = tensor;
    }
    for (const auto& [spelling, parts] : bySpelling)
        renamed.merge(unfused(parts, m_fusedByCanonicalKey.at(spelling)));
    return renamed;
}

// A linear layer in one file may be a 1 x 1 convolution in another.
LazyTensor ToDiffusersKeys::reshapedToLayer(const std::string& name, const LazyTensor& tensor) const {
    const bool hasKernel = isAdapterTensor(name) ? adapterPartOf(name)->hasKernel : name.ends_with(".weight");
    if (!hasKernel || !m_layers.contains(layerOf(name)) || tensor.shape.size() < 2 ||
        tensor.values() != tensor.shape[0] * tensor.shape[1])
        return tensor;
    Shape shape = tensor.shape;
    shape.resize(std::max<int64_t>(2, m_layers.at(layerOf(name))->weight.tensor.dim()), 1);
    return tensor.reshaped(shape);
}

ToDiffusersKeys::MatchResult ToDiffusersKeys::operator()(const LazyTensors& tensors) const {
    MatchResult sorted;
    LazyTensors stored = applyQuantisation(tensors);
    if (m_model != nullptr)
        stored =
            m_fusedByCanonicalKey.empty() ? fromSingleFileNames(stored, m_model->pipeline()) : splitFusedLayers(stored);
    for (const auto& [name, tensor] : stored) {
        const SuffixAlias* ending = suffixAliasOf(name);
        const std::string module = moduleOf(name, ending);
        const auto layer = m_layerByCanonicalKey.find(canonicalKey(module));
        if (ending == nullptr || (m_model != nullptr && layer == m_layerByCanonicalKey.end())) {
            if (!name.ends_with("position_ids"))
                sorted.unmatched.push_back(name);
            continue;
        }
        const std::string diffusersName = (m_model == nullptr ? module : layer->second) + ending->diffusers;
        if (!sorted.matched
                 .emplace(diffusersName, reshapedToLayer(diffusersName, normaliseMagnitudeShape(tensor, *ending)))
                 .second)
            throw badInput(concat(tensor.file, " holds `", diffusersName, "` twice, once as `", name, "`."),
                           "Save the model that is meant in a file of its own.");
    }
    return sorted;
}

bool isZeroInitAdapterKey(const std::string& foreignName) {
    const SuffixAlias* ending = suffixAliasOf(foreignName);
    return ending != nullptr && startsAtZero(ending->diffusers);
}

} // namespace burnish
