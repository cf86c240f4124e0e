#include "models/files/adapter_key_mapping.h"

#include "core/text.h"
#include "formats/comfy_quant.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

constexpr std::string_view queriesOfLinear1 = "_linear1_qkv_"; // ComfyUI's name for the first rows of FLUX's linear1.

// LyCORIS's `dora_scale` is [1, in, ...] or [out, 1, ...]. PEFT's magnitude is [out] or [1, out, 1, 1].
LazyTensor normaliseMagnitudeShape(const std::string& name, const LazyTensor& tensor) {
    if (splitKey(name).suffix != magnitudeSuffix)
        return tensor;
    const bool isAlongInputs = tensor.shape.size() > 1 && tensor.shape[0] == 1 &&
                               (tensor.shape.size() == 2 || name.ends_with(doraScaleSuffix));
    return tensor.reshaped(isAlongInputs ? Shape{1, tensor.values()} : Shape{tensor.values()});
}

Error heldTwice(const fs::path& file, const std::string& tensor, const std::string& spelling) {
    return badInput(concat(file, " holds `", tensor, "` twice, once as `", spelling, "`."),
                    "Save the model that is meant in a file of its own.");
}

bool isDecimalDigit(char letter) {
    return letter >= '0' && letter <= '9';
}

std::string withoutDigits(std::string name) {
    std::erase_if(name, isDecimalDigit);
    return name;
}

// Besides its original name, those that diffusers and OneTrainer's backups give q, k and v when they fuse them.
std::vector<std::string> namesOf(const FusedLayer& fused) {
    std::vector names{fused.originalName};
    const std::string& first = fused.members.front();
    const std::string attention = layerOf(first);
    if (fused.members.size() == 4)
        names.push_back(layerOf(attention) + ".qkv_mlp");
    if (fused.members.size() == 3)
        for (const char* prefix : {".", ".to_"})
            names.push_back(concat(attention, prefix, first.ends_with(".add_q_proj") ? "added_qkv" : "qkv"));
    if (fused.originalName.ends_with(".linear1"))
        names.push_back(fused.originalName + "_qkv");
    return names;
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
    std::vector prefixes{name + ".", concat("lora_te", number, "."), component.adapterNames.prefix};
    if (number == 1)
        prefixes.insert(prefixes.end(), {"", "lora_te."});
    if (!component.adapterNames.kohyaPrefix.empty())
        prefixes.push_back(component.adapterNames.kohyaPrefix + ".");
    if (pipeline.family->hasSplitFiles()) {
        prefixes.emplace_back("text_encoders.transformer.");
        std::ranges::copy(component.prefixes, std::back_inserter(prefixes));
    }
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
            for (const std::string& name : namesOf(fused))
                m_fusedByCanonicalKey[canonicalKey(prefix + name)] = fused;
}

// 0 if this model lacks the layer.
int64_t ToDiffusersKeys::outputsOf(const FusedLayer& fused) const {
    int64_t outputs = 0;
    for (const std::string& member : fused.members)
        if (const auto layer = m_layers.find(concat(m_model->pipeline().family->denoiser().name, ".", member));
            layer != m_layers.end())
            outputs += layer->second->weight.tensor.size(0);
    return outputs;
}

LazyTensors ToDiffusersKeys::splitFusedLayers(const LazyTensors& tensors, MatchResult& sorted) const {
    LazyTensors renamed;
    std::map<std::string, LazyTensors> bySpelling;
    for (const auto& [name, tensor] : tensors) {
        const auto [module, suffix] = splitKey(name);
        const auto fused = m_fusedByCanonicalKey.find(canonicalKey(module));
        if (suffix.empty() || fused == m_fusedByCanonicalKey.end() || outputsOf(fused->second) == 0 ||
            !bySpelling[fused->first].emplace(suffix, normaliseMagnitudeShape(name, tensor)).second)
            renamed[name] = tensor;
    }
    for (auto& [spelling, parts] : bySpelling) {
        const FusedLayer& fused = m_fusedByCanonicalKey.at(spelling);
        if (spelling.ends_with(queriesOfLinear1))
            parts = withRowsPadded(std::move(parts), outputsOf(fused));
        requireRows(parts, fused, outputsOf(fused));
        if (!isSeparable(parts, fused)) {
            const std::string layer = concat(m_model->pipeline().family->denoiser().name, ".", fused.originalName);
            sorted.fused[layer] = fused;
            for (const auto& [suffix, part] : LazyTensors(parts))
                if (isAdapterTensor(suffix) || suffix == alphaSuffix)
                    sorted.matched[layer + suffix] = parts.extract(suffix).mapped();
        }
        for (const auto& [name, tensor] : unfused(parts, fused))
            if (!renamed.emplace(name, tensor).second)
                throw heldTwice(tensor.file, name, fused.originalName);
    }
    return renamed;
}

// A linear layer in one file may be a 1 x 1 convolution in another.
LazyTensor ToDiffusersKeys::reshapedToLayer(const std::string& name, const LazyTensor& tensor) const {
    const bool hasKernel = isAdapterTensor(name) ? adapterPartOf(name)->hasKernel
                                                 : name.ends_with(".weight") || name.ends_with(weightDifferenceSuffix);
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
        stored = m_fusedByCanonicalKey.empty() ? fromSingleFileNames(stored, m_model->pipeline())
                                               : splitFusedLayers(stored, sorted);
    for (const auto& [name, tensor] : stored) {
        const auto [module, suffix] = splitKey(name);
        const auto layer = m_layerByCanonicalKey.find(canonicalKey(module));
        if (suffix.empty() || (m_model != nullptr && layer == m_layerByCanonicalKey.end())) {
            if (!name.ends_with("position_ids"))
                sorted.unmatched.push_back(name);
            continue;
        }
        const std::string diffusersName = (m_model == nullptr ? module : layer->second) + suffix;
        if (!sorted.matched
                 .emplace(diffusersName, reshapedToLayer(diffusersName, normaliseMagnitudeShape(name, tensor)))
                 .second)
            throw heldTwice(tensor.file, diffusersName, name);
    }
    return sorted;
}

bool ToDiffusersKeys::isOfOtherSize(const std::string& name) const {
    const AdapterKey key = splitKey(name);
    const std::string wanted = withoutDigits(canonicalKey(key.module));
    const auto isAlike = [&](const auto& each) { return withoutDigits(each.first) == wanted; };
    return !key.suffix.empty() &&
           (std::ranges::any_of(m_layerByCanonicalKey, isAlike) || std::ranges::any_of(m_fusedByCanonicalKey, isAlike));
}

bool ToDiffusersKeys::isOfMatchedEncoder(const std::string& name, const LazyTensors& matched) const {
    if (m_model == nullptr)
        return false;
    const AdapterKey key = splitKey(name);
    const std::string spelling = canonicalKey(key.module);
    const auto isPrefix = [&](const std::string& prefix) {
        const std::string start = canonicalKey(prefix.substr(0, prefix.size() - 1));
        return !prefix.empty() && spelling.starts_with(start) && !isDecimalDigit(spelling[start.size()]);
    };
    return !key.suffix.empty() &&
           std::ranges::any_of(m_model->pipeline().family->components, [&](const ComponentSpec& component) {
               return component.isOfTransformers() && hasModule(matched, component.name) &&
                      std::ranges::any_of(prefixesOf(component.name, m_model->pipeline()), isPrefix);
           });
}

} // namespace burnish
