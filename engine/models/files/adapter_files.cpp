#include "models/files/adapter_files.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "models/files/adapter_key_mapping.h"
#include "models/files/fused_adapters.h"
#include "models/files/whole_differences.h"

#include <ATen/ATen.h>
#include <set>

namespace burnish {
namespace {

using nlohmann::json;

std::set<std::string> componentsOf(const WeightDelta& delta) {
    std::set<std::string> components;
    for (const auto& [layer, alpha] : delta.alphas)
        components.insert(componentOf(layer));
    return components;
}

// PEFT needs a module's exact path.
std::string modulePath(const std::string& name, const Pipeline& pipeline) {
    return pipeline.spec(componentOf(name)).adapterNames.peftUsesStoredNames ? pipeline.storedPath(name) : pathOf(name);
}

json integerIfExact(double number) {
    return number == std::floor(number) ? json(static_cast<int64_t>(number)) : json(number);
}

// By layer. One config holds one method and one factor.
std::map<std::string, Group> peftGroupsOf(const WeightDelta& delta, const std::string& component,
                                          const LayerTable& layers) {
    std::map<std::string, Group> groups = delta.groupsOn(layers);
    std::erase_if(groups, [&](const auto& entry) { return componentOf(entry.first) != component; });
    const Group first = groups.begin()->second;
    for (auto& [layer, group] : groups) {
        if (group.method == methods::dora() && group.doraAxis == DoraAxis::Inputs)
            throw badInput(
                "This DoRA has a magnitude for each input, and PEFT and diffusers know only one for each output.",
                "Export it as `diffusers` with --merge, or make a LoRA of it with `burnish resize`. To train one for "
                "them, set `dora_axis: outputs`.");
        if (group.method != first.method || group.factor != first.factor)
            throw badInput(
                concat("This format holds one kind of adapter for each network, but the ", component, " has several."),
                "Export it as `comfy` or `kohya`, or with --merge.");
        if (ignoresAlpha(delta.shapesOf(layer))) // PEFT would still apply alpha / rank.
            group.alpha = static_cast<double>(group.rank);
    }
    return groups;
}

// PEFT matches target_modules by suffix, and rank and alpha patterns as regexes anchored at the end.
json peftConfig(const WeightDelta& delta, const std::string& component, const LayerTable& layers,
                const Pipeline& pipeline) {
    const std::map<std::string, Group> groups = peftGroupsOf(delta, component, layers);
    const Group& first = groups.begin()->second;
    json config = first.method->peftConfig(first);
    config.update({{"r", first.rank},
                   {config["peft_type"] == "LORA" ? "lora_alpha" : "alpha", integerIfExact(first.settledAlpha())},
                   {"rank_pattern", json::object()},
                   {"alpha_pattern", json::object()}});
    for (const auto& [layer, group] : groups) {
        const std::string module = modulePath(layer, pipeline);
        const std::string target = concat(".", module).ends_with("." + pathOf(layer)) ? pathOf(layer) : module;
        config["target_modules"] += target;
        if (group.rank != first.rank)
            config["rank_pattern"][target] = group.rank;
        if (group.alpha != first.alpha)
            config["alpha_pattern"][target] = integerIfExact(group.settledAlpha());
    }
    return config;
}

// With as many dimensions as the layer's weight, and its values along `axis`.
LazyTensor magnitudeAlong(size_t axis, const WeightDelta& delta, const std::string& layer) {
    const LazyTensor& magnitude = delta.tensors.at(layer + magnitudeSuffix);
    Shape shape(delta.tensors.at(layer + downSuffix).shape.size(), 1);
    shape[axis] = magnitude.values();
    return magnitude.reshaped(shape);
}

LazyTensor kohyaMagnitude(const WeightDelta& delta, const std::string& layer) {
    return magnitudeAlong(axisOf(delta.shapesOf(layer)) == DoraAxis::Inputs ? 1 : 0, delta, layer);
}

std::string kohyaSuffixOf(const std::string& suffix) {
    const AdapterPart* part = adapterPartOf(suffix);
    return part != nullptr && !part->kohyaSuffix.empty() ? part->kohyaSuffix : suffix;
}

// As diffusers keeps a component's config in a file's metadata.
json withKeysUnder(const std::string& component, const json& config) {
    json named;
    for (const auto& [key, value] : config.items())
        named[concat(component, ".", key)] = value;
    return named;
}

LazyTensors inPeftShapes(const WeightDelta& delta, const LayerTable& layers) {
    LazyTensors tensors = delta.tensors;
    for (auto& [name, tensor] : tensors)
        if (name.ends_with(magnitudeSuffix) && layers.at(layerOf(name))->kind == LayerKind::Convolution)
            tensor = magnitudeAlong(1, delta, layerOf(name));
    return tensors;
}

LazyTensors kohyaDifferences(const WeightDelta& delta, const Family& model) {
    const Pipeline& base = model.pipeline();
    const ToKohyaKeys kohyaName(base);
    LazyTensors tensors;
    for (const auto& [name, difference] : fusedDifferences(delta.differences, model)) {
        const std::string layer = layerOf(name);
        std::string module = kohyaName(layer);
        if (module.starts_with("lora_te")) // By kohya's names, ComfyUI knows neither norms nor embedding tables.
            module = base.spec(componentOf(layer)).adapterNames.prefix + base.storedPath(layer);
        tensors[module + (name.ends_with(".bias") ? biasDifferenceSuffix : weightDifferenceSuffix)] = difference;
    }
    return tensors;
}

} // namespace

LazyTensors withAlphas(const WeightDelta& delta) {
    LazyTensors tensors = delta.tensors;
    for (const auto& [layer, alpha] : delta.alphas) {
        const at::Tensor exact = at::full({}, alpha);
        const at::Tensor rounded = exact.to(delta.partsOf(layer).begin()->second.type);
        tensors[layer + alphaSuffix] = LazyTensor::of(rounded.item<double>() == alpha ? rounded : exact);
    }
    return tensors;
}

void writeKohyaLora(const fs::path& file, WeightDelta delta, const Family& model, Metadata metadata) {
    const Pipeline& base = model.pipeline();
    const AdapterLayout layout = base.family->denoiser().adapterNames.layout;
    if (!delta.differences.empty())
        joinAdaptersWithDifferences(delta, fusedLayersOf(base), model);
    std::erase_if(delta.tensors, [&](const auto& each) { return delta.differences.contains(each.first); });
    // In the layouts with dots, diffusers takes a LoRA only with PEFT's names for its parts, and without an alpha.
    std::set<std::string> withPeftParts = componentsOf(delta);
    std::erase_if(withPeftParts, [&](const std::string& component) {
        return layout == AdapterLayout::Kohya || !base.spec(component).isInDenoiserFile() ||
               !hasOnlyLoras(delta, component);
    });
    if (!withPeftParts.empty()) {
        const LayerTable layers = model.metaLayers();
        auto configs = json::object();
        for (const std::string& component : withPeftParts) {
            delta = withAlphasFolded(std::move(delta), component);
            configs.update(withKeysUnder(component, peftConfig(delta, component, layers, base)));
        }
        metadata["ss_network_alpha"] = metadata["ss_network_dim"];
        metadata[adapterConfigKey] = configs.dump();
    }
    if (layout == AdapterLayout::Kohya)
        delta = withFusedLoras(std::move(delta), base);
    else if (layout == AdapterLayout::OriginalNames)
        delta = withOriginalNames(std::move(delta), base);

    const ToKohyaKeys kohyaName(base);
    LazyTensors tensors;
    for (const auto& [name, tensor] : withAlphas(delta)) {
        const std::string layer = layerOf(name);
        const std::string suffix = name.substr(layer.size());
        if (!withPeftParts.contains(componentOf(layer)))
            tensors[kohyaName(layer) + kohyaSuffixOf(suffix)] =
                suffix == magnitudeSuffix ? kohyaMagnitude(delta, layer) : tensor;
        else if (suffix != alphaSuffix)
            tensors[kohyaName(layer) + suffix] = tensor;
    }
    tensors.merge(kohyaDifferences(delta, model));
    streamSafetensors(file, tensors, metadata);
}

void writeDiffusersLora(const fs::path& folder, const WeightDelta& delta, const Family& model, Metadata metadata) {
    const LayerTable layers = model.metaLayers();
    auto configs = json::object();
    for (const std::string& component : componentsOf(delta)) {
        if (!model.pipeline().spec(component).adapterNames.loadsInDiffusers)
            throw badInput(concat("diffusers would leave out the adapters of this model's ", component, "."),
                           "Export it as `peft` or `comfy`, or with --merge.");
        const json config = peftConfig(delta, component, layers, model.pipeline());
        if (config["peft_type"] != "LORA")
            throw badInput("diffusers loads only LoRA and DoRA by themselves.",
                           "Export it as `peft` or `comfy`, or with --merge.");
        configs.update(withKeysUnder(component, config));
    }
    metadata[adapterConfigKey] = configs.dump();
    LazyTensors tensors;
    for (const auto& [name, tensor] : inPeftShapes(delta, layers)) {
        // PEFT appends ".weight" to a magnitude itself, but transformers does not.
        const char* ending = name.ends_with(magnitudeSuffix) ? ".weight" : "";
        tensors[model.pipeline().spec(componentOf(name)).isOfTransformers()
                    ? concat(componentOf(name), ".", model.pipeline().storedPath(name), ending)
                    : name] = tensor;
    }
    createFolder(folder);
    streamSafetensors(folder / concat(diffusersLoraStem, ".safetensors"), tensors, metadata);
}

void writePeftAdapters(const fs::path& folder, const WeightDelta& delta, const Family& model,
                       const Metadata& metadata) {
    const LayerTable layers = model.metaLayers();
    for (const std::string& component : componentsOf(delta)) {
        LazyTensors tensors;
        for (const auto& [name, tensor] : inPeftShapes(delta, layers))
            if (componentOf(name) == component)
                tensors["base_model.model." + modulePath(name, model.pipeline())] = tensor;
        json config = peftConfig(delta, component, layers, model.pipeline());
        config["base_model_name_or_path"] = metadata.at("ss_sd_model_name");
        const fs::path subfolder = isTextEncoder(component) ? folder / component : folder;
        createFolder(subfolder);
        writeJson(subfolder / peftConfigName, config);
        streamSafetensors(subfolder / concat(peftStem, ".safetensors"), tensors, metadata);
    }
}

} // namespace burnish
