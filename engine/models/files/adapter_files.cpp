#include "models/files/adapter_files.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "models/files/adapter_key_mapping.h"
#include "models/files/fused_adapters.h"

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
json peftConfig(const WeightDelta& delta, const std::string& component, const LayerTable& layers) {
    const std::map<std::string, Group> groups = peftGroupsOf(delta, component, layers);
    const Group& first = groups.begin()->second;
    json config = first.method->peftConfig(first);
    config.update({{"r", first.rank},
                   {config["peft_type"] == "LORA" ? "lora_alpha" : "alpha", integerIfExact(first.settledAlpha())},
                   {"rank_pattern", json::object()},
                   {"alpha_pattern", json::object()}});
    for (const auto& [layer, group] : groups) {
        config["target_modules"] += pathOf(layer);
        if (group.rank != first.rank)
            config["rank_pattern"][pathOf(layer)] = group.rank;
        if (group.alpha != first.alpha)
            config["alpha_pattern"][pathOf(layer)] = integerIfExact(group.settledAlpha());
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

LazyTensors inPeftShapes(const WeightDelta& delta, const LayerTable& layers) {
    LazyTensors tensors = delta.tensors;
    for (auto& [name, tensor] : tensors)
        if (name.ends_with(magnitudeSuffix) && layers.at(layerOf(name))->kind == LayerKind::Convolution)
            tensor = magnitudeAlong(1, delta, layerOf(name));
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

void writeKohyaLora(const fs::path& file, const WeightDelta& delta, const Pipeline& base, const Metadata& metadata) {
    const ToKohyaKeys kohyaName(base);
    LazyTensors kohyaTensors;
    for (const auto& [name, tensor] : withAlphas(withFusedLoras(delta, base))) {
        const std::string layer = layerOf(name);
        const std::string suffix = name.substr(layer.size());
        const bool isAlongInputs = axisOf(delta.shapesOf(layer)) == DoraAxis::Inputs;
        const AdapterPart* part = adapterPartOf(name);
        kohyaTensors[kohyaName(layer) + (part != nullptr && !part->kohyaSuffix.empty() ? part->kohyaSuffix : suffix)] =
            suffix == magnitudeSuffix ? magnitudeAlong(isAlongInputs ? 1 : 0, delta, layer) : tensor;
    }
    streamSafetensors(file, kohyaTensors, metadata);
}

void writeDiffusersLora(const fs::path& folder, const WeightDelta& delta, const Family& model, Metadata metadata) {
    const LayerTable layers = model.metaLayers();
    json configs;
    for (const std::string& component : componentsOf(delta)) {
        if (!model.pipeline().spec(component).adapterNames.loadsInDiffusers)
            throw badInput(concat("diffusers would leave out the adapters of this model's ", component, "."),
                           "Export it as `peft` or `comfy`, or with --merge.");
        const json config = peftConfig(delta, component, layers);
        if (config["peft_type"] != "LORA")
            throw badInput("diffusers loads only LoRA and DoRA by themselves.",
                           "Export it as `peft` or `comfy`, or with --merge.");
        for (const auto& [key, value] : config.items())
            configs[concat(component, ".", key)] = value;
    }
    metadata[adapterConfigKey] = configs.dump();
    LazyTensors tensors;
    for (const auto& [name, tensor] : inPeftShapes(delta, layers)) {
        // PEFT appends ".weight" to a magnitude itself, but transformers does not.
        const char* ending = name.ends_with(magnitudeSuffix) ? ".weight" : "";
        tensors[isTextEncoder(componentOf(name))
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
        json config = peftConfig(delta, component, layers);
        config["base_model_name_or_path"] = metadata.at("ss_sd_model_name");
        const fs::path subfolder = isTextEncoder(component) ? folder / component : folder;
        createFolder(subfolder);
        writeJson(subfolder / peftConfigName, config);
        streamSafetensors(subfolder / concat(peftStem, ".safetensors"), tensors, metadata);
    }
}

} // namespace burnish
