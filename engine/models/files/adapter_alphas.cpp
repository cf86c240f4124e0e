#include "models/files/adapter_alphas.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "models/files/adapter_files.h"
#include "models/files/adapter_key.h"
#include "models/files/name_table.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

using nlohmann::json;

// PEFT's settings, whose keys may be prefixed with a component's name.
class AdapterConfigs {
public:
    explicit AdapterConfigs(const TensorFile& file)
        : m_path(file.path), m_configs(file.metadata.contains(adapterConfigKey)
                                           ? parseJsonObject(file.metadata.at(adapterConfigKey), file.path)
                                           : json::object()) {
        if (file.metadata.contains("lora_alpha"))
            m_configs.emplace("lora_alpha", std::strtod(file.metadata.at("lora_alpha").c_str(), nullptr));
    }

    std::optional<double> alphaOf(const std::string& layer, int64_t rank) const {
        json alpha = find(layer, find(layer, "lora_alpha").is_null() ? "alpha" : "lora_alpha");
        const json patterns = find(layer, "alpha_pattern");
        for (const auto& [key, value] : patterns.items()) {
            if (key.find_first_of("*+?[(|") != std::string::npos)
                throw badInput(
                    concat(m_path, " gives alphas by the expression `", key, "`, which Burnish cannot follow."),
                    "Name the modules themselves in its `alpha_pattern`.");
            std::string ending = upgradeLegacyKey(key);
            std::erase_if(ending, [](char letter) { return letter == '\\' || letter == '^' || letter == '$'; });
            if (upgradeLegacyKey(layer).ends_with("." + ending)) {
                alpha = value;
                break;
            }
        }
        if (!alpha.is_number())
            return std::nullopt;
        return alpha.get<double>() * (find(layer, "use_rslora") == true ? std::sqrt(static_cast<double>(rank)) : 1);
    }

private:
    json find(const std::string& layer, const std::string& key) const {
        return m_configs.value(concat(componentOf(layer), ".", key), m_configs.value(key, json()));
    }

    fs::path m_path;
    json m_configs;
};

// kohya's and musubi-tuner's converters fold the alpha into PEFT's matrices, and still copy the metadata that states
// it.
bool hasPeftParts(const TensorFile& file) {
    return std::ranges::any_of(file.weights,
                               [](const auto& each) { return each.first.find(".lora_A") != std::string::npos; });
}

// kohya states one alpha for the network, and another for convolutions wider than 1 x 1.
std::optional<double> kohyaAlphaOf(const TensorFile& file, bool hasKernel) {
    const auto stated = [&](const char* key) {
        return file.metadata.contains(key) ? json::parse(file.metadata.at(key), nullptr, false) : json();
    };
    json alpha = stated("ss_network_alpha");
    if (const json arguments = stated("ss_network_args"); hasKernel && arguments.contains("conv_alpha"))
        alpha = arguments["conv_alpha"];
    if (alpha.is_string())
        alpha = json::parse(alpha.get<std::string>(), nullptr, false);
    return alpha.is_number() ? std::optional(alpha.get<double>()) : std::nullopt;
}

// The rank that its alpha is divided by. A LoHa or LoKr may have a DoRA's magnitude.
int64_t checkedRankOf(const WeightDelta& delta, const std::string& layer) {
    PartShapes parts = delta.shapesOf(layer);
    if (findMethod(parts) == nullptr)
        parts.erase(magnitudeSuffix);
    if (!isCompleteAdapter(parts))
        throw incompleteAdapter(delta.source, layer);
    return rankOf(parts);
}

} // namespace

bool resolveAlphas(WeightDelta& delta, const TensorFile& file, const LazyTensors& live, const LayerTable& layers) {
    const AdapterConfigs configs(file);
    const bool trustsKohyasAlpha = !hasPeftParts(file);
    bool stored = true;
    for (const auto& [name, tensor] : delta.tensors) {
        const std::string layer = layerOf(name);
        if (!isAdapterTensor(name) || delta.alphas.contains(layer))
            continue;
        const int64_t rank = checkedRankOf(delta, layer);
        std::optional<double> alpha = live.contains(layer + alphaSuffix)
                                          ? live.at(layer + alphaSuffix).reshaped({}).read().item<double>()
                                          : configs.alphaOf(layer, rank);
        if (!alpha && trustsKohyasAlpha) {
            const Shape shape = layers.contains(layer) ? layers.at(layer)->weight.tensor.sizes().vec() : tensor.shape;
            alpha = kohyaAlphaOf(file, shape.size() > 2 && shape[2] > 1);
        }
        stored &= alpha.has_value();
        delta.alphas[layer] = alpha.value_or(0);
        if (!std::isfinite(delta.alphas[layer]))
            throw badInput(concat(file.path, ": the alpha of `", layer, "` is not finite."),
                           "Save or download it again.");
        if (delta.alphas[layer] == 0) // As kohya reads it.
            delta.alphas[layer] = static_cast<double>(rank);
    }
    return stored;
}

} // namespace burnish
