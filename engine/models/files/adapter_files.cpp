#include "models/files/adapter_files.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "models/files/foreign_names.h"

#include <ATen/ATen.h>
#include <set>

namespace burnish {
namespace {

using nlohmann::json;

std::set<std::string> componentsOf(const Tuning& tuning) {
    std::set<std::string> components;
    for (const auto& [layer, alpha] : tuning.alphas)
        components.insert(componentOf(layer));
    return components;
}

// PEFT needs the exact path, and transformers 5 has `text_model` only in an encoder with a projection.
std::string modulePath(const std::string& name) {
    return componentOf(name) == secondTextName ? storedTextName(pathOf(name)) : pathOf(name);
}

json wholeIfPossible(double number) {
    return number == std::floor(number) ? json(static_cast<int64_t>(number)) : json(number);
}

// PEFT takes a module's name as the end of any path, and a pattern as an expression that must reach its end.
json peftConfig(const Tuning& tuning, const std::string& component) {
    json config{{"peft_type", "LORA"}, {"rank_pattern", json::object()}, {"alpha_pattern", json::object()}};
    for (const auto& [layer, alpha] : tuning.alphas) {
        if (componentOf(layer) != component)
            continue;
        const std::string path = pathOf(layer);
        config["target_modules"] += path;
        config.emplace("r", tuning.rankOf(layer));
        config.emplace("lora_alpha", wholeIfPossible(alpha));
        if (config["r"] != tuning.rankOf(layer))
            config["rank_pattern"][path] = tuning.rankOf(layer);
        if (config["lora_alpha"] != alpha)
            config["alpha_pattern"][path] = wholeIfPossible(alpha);
    }
    return config;
}

} // namespace

LazyTensors withAlphas(const Tuning& tuning) {
    LazyTensors tensors = tuning.tensors;
    for (const auto& [layer, alpha] : tuning.alphas) {
        const at::Tensor exact = at::full({}, alpha);
        const at::Tensor rounded = exact.to(tensors.at(layer + downSuffix).type);
        tensors[layer + alphaSuffix] = LazyTensor::of(rounded.item<double>() == alpha ? rounded : exact);
    }
    return tensors;
}

void writeKohyaLora(const fs::path& file, const Tuning& tuning, const Pipeline& base, const Metadata& metadata) {
    const KohyaNames kohyaName(base);
    const LazyTensors ours = withAlphas(tuning);
    LazyTensors theirs;
    for (const auto& [layer, alpha] : tuning.alphas) {
        theirs[kohyaName(layer) + ".lora_down.weight"] = ours.at(layer + downSuffix);
        theirs[kohyaName(layer) + ".lora_up.weight"] = ours.at(layer + upSuffix);
        theirs[kohyaName(layer) + alphaSuffix] = ours.at(layer + alphaSuffix);
    }
    streamSafetensors(file, theirs, metadata);
}

void writeDiffusersLora(const fs::path& folder, const Tuning& tuning, Metadata metadata) {
    json configs;
    for (const std::string& component : componentsOf(tuning)) {
        const json config = peftConfig(tuning, component);
        for (const auto& [key, value] : config.items())
            configs[concat(component, ".", key)] = value;
    }
    metadata[adapterConfigKey] = configs.dump();
    LazyTensors tensors;
    for (const auto& [name, tensor] : tuning.tensors)
        tensors[isTextEncoder(componentOf(name)) ? concat(componentOf(name), ".", storedTextName(pathOf(name)))
                                                 : name] = tensor;
    createFolder(folder);
    streamSafetensors(folder / concat(diffusersLoraStem, ".safetensors"), tensors, metadata);
}

void writePeftAdapters(const fs::path& folder, const Tuning& tuning, const Metadata& metadata) {
    for (const std::string& component : componentsOf(tuning)) {
        LazyTensors tensors;
        for (const auto& [name, tensor] : tuning.tensors)
            if (componentOf(name) == component)
                tensors["base_model.model." + modulePath(name)] = tensor;
        json config = peftConfig(tuning, component);
        config["base_model_name_or_path"] = metadata.at("ss_sd_model_name");
        const fs::path place = component == unetName ? folder : folder / component;
        createFolder(place);
        writeJson(place / peftConfigName, config);
        streamSafetensors(place / concat(peftStem, ".safetensors"), tensors, metadata);
    }
}

} // namespace burnish
