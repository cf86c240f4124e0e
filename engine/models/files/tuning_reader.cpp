#include "models/files/tuning_reader.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "models/files/adapter_files.h"
#include "models/files/foreign_names.h"
#include "models/location.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

using nlohmann::json;

constexpr std::array peftFolders{"", unetName, textName, secondTextName};

// Empty if there is none.
fs::path fileIn(const fs::path& folder, const std::string& stem) {
    for (const char* extension : {".safetensors", ".bin"})
        if (isFile(folder / (stem + extension)))
            return folder / (stem + extension);
    return {};
}

// PEFT's configs go into the metadata, as diffusers keeps them.
TensorFile openPeft(const fs::path& root) {
    TensorFile joined;
    joined.path = root;
    json configs = json::object();
    for (const std::string component : peftFolders) {
        const fs::path file = fileIn(root / component, peftStem);
        if (file.empty())
            continue;
        const std::string prefix = component.empty() ? "" : component + ".";
        joined.weights.merge(prefixed(prefix, TensorFile(file).weights));
        const ConfigFile config(root / component / peftConfigName); // Nothing else holds the alpha.
        for (const auto& [key, value] : config.values().items())
            configs[prefix + key] = value;
    }
    joined.metadata[adapterConfigKey] = configs.dump();
    return joined;
}

TensorFile openModelFolder(const fs::path& folder) {
    TensorFile joined;
    joined.path = folder;
    const Pipeline pipeline = openPipeline({.base = folder});
    for (const auto& [name, part] : pipeline.parts)
        joined.weights.merge(prefixed(name + ".", part.open().tensors));
    return joined;
}

// PEFT's settings, each perhaps after a component's name.
class AdapterConfigs {
public:
    explicit AdapterConfigs(const TensorFile& file)
        : m_configs(file.metadata.contains(adapterConfigKey)
                        ? parseJsonObject(file.metadata.at(adapterConfigKey), file.path)
                        : json::object()) {}

    std::optional<double> alphaOf(const std::string& layer, int64_t rank) const {
        json alpha = find(layer, "lora_alpha");
        const json patterns = find(layer, "alpha_pattern");
        size_t longest = 0;
        for (const auto& [key, value] : patterns.items()) {
            std::string ending = presentName(key);
            std::erase_if(ending, [](char letter) { return letter == '\\' || letter == '^' || letter == '$'; });
            if (presentName(layer).ends_with("." + ending) && ending.size() > longest) {
                longest = ending.size();
                alpha = value;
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

    json m_configs;
};

void requirePlainLora(const TensorFile& file) {
    static const std::map<std::string, std::string> methods{{"dora_scale", "DoRA"},
                                                            {"lora_magnitude_vector", "DoRA"},
                                                            {".hada_", "LoHa"},
                                                            {".lokr_", "LoKr"},
                                                            {".lora_mid.", "Tucker LoCon"},
                                                            {"string_to_param", "textual inversion"},
                                                            {"emb_params", "textual inversion"}};
    for (const auto& [name, tensor] : file.weights)
        for (const auto& [sign, method] : methods)
            if (name.find(sign) != std::string::npos)
                throw badInput(concat(file.path, " was trained with ", method, ", and Burnish reads only plain LoRA."),
                               "Merge it into its base with the tool that made it, and use that model.");
}

void requireWhole(const Tuning& tuning, const std::string& layer) {
    const auto down = tuning.tensors.find(layer + downSuffix);
    const auto up = tuning.tensors.find(layer + upSuffix);
    if (down == tuning.tensors.end() || up == tuning.tensors.end() || down->second.shape.size() < 2 ||
        up->second.shape.size() < 2 || down->second.values() == 0 || up->second.values() == 0 ||
        up->second.values() / up->second.shape[0] != down->second.shape[0])
        throw badInput(
            concat(tuning.source, ": the adapter of `", layer, "` lacks a half, or its halves do not fit together."),
            "Save or download it again.");
}

// Returns whether every adapter's was stored.
bool settleAlphas(Tuning& tuning, const TensorFile& file, const LazyTensors& live) {
    const AdapterConfigs configs(file);
    bool stored = true;
    for (const auto& [name, tensor] : tuning.tensors) {
        const std::string layer = layerOf(name);
        if (!isAdapterTensor(name) || tuning.alphas.contains(layer))
            continue;
        requireWhole(tuning, layer);
        const std::optional<double> alpha = live.contains(layer + alphaSuffix)
                                                ? live.at(layer + alphaSuffix).reshaped({}).read().item<double>()
                                                : configs.alphaOf(layer, tuning.rankOf(layer));
        stored &= alpha.has_value();
        if (!std::isfinite(tuning.alphas[layer] = alpha.value_or(tuning.rankOf(layer))))
            throw badInput(concat(file.path, ": the alpha of `", layer, "` is not finite."),
                           "Save or download it again.");
    }
    return stored;
}

void accountForStrangers(const TensorFile& file, ForeignNames::Sorted& sorted, std::vector<std::string>& warnings) {
    const auto adapter = std::ranges::find_if(
        sorted.strangers, [](const std::string& name) { return name.find("lora") != std::string::npos; });
    if (adapter != sorted.strangers.end() || sorted.ours.empty())
        throw badInput(concat(file.path, " does not fit this model, which has no layer for `",
                              adapter != sorted.strangers.end() ? *adapter : sorted.strangers.front(), "`."),
                       "Use the model that it was trained on (--model on the command line).");
    if (std::erase_if(sorted.strangers, [](const std::string& name) { return name.starts_with("vae."); }) > 0)
        warnings.push_back(concat("The VAE in ", file.path, " is left out. To use it, set `model.vae` to that path."));
    std::erase_if(sorted.strangers,
                  [](const std::string& name) { return name.find('.') == std::string::npos; }); // LDM's schedule.
    if (!sorted.strangers.empty())
        warnings.push_back(concat(file.path, " holds ", counted(std::ssize(sorted.strangers), "tensor"),
                                  " that the model has no layer for, such as `", sorted.strangers.front(), "`."));
}

} // namespace

bool isAdapterFolder(const fs::path& path) {
    return !isFile(path / "model_index.json") &&
           (!fileIn(path, diffusersLoraStem).empty() ||
            std::ranges::any_of(peftFolders, [&](const char* name) { return !fileIn(path / name, peftStem).empty(); }));
}

TensorFile openWeights(const fs::path& path) {
    if (!isFolder(path))
        return path.stem() == peftStem && isFile(path.parent_path() / peftConfigName) ? openPeft(path.parent_path())
                                                                                      : TensorFile(path);
    if (isModel(path))
        return openModelFolder(path);
    if (!isAdapterFolder(path))
        throw badInput(concat(path, " holds neither a model nor an adapter of PEFT or diffusers."),
                       "Give the file of weights itself.");
    const fs::path file = fileIn(path, diffusersLoraStem);
    return file.empty() ? openPeft(path) : TensorFile(file);
}

Tuning readTuning(const TensorFile& file, WeightsKind kind, const Family* model, std::vector<std::string>& warnings) {
    if (file.weights.empty())
        throw badInput(concat(file.path, " holds no weights."), "`burnish inspect` says what it does hold.");
    if (kind == WeightsKind::Averaged && file.averages.empty())
        throw badInput(concat(file.path, " holds no moving average."), "Use its live weights.");
    requirePlainLora(file);
    const ForeignNames names(model);
    ForeignNames::Sorted live = names(file.weights);
    accountForStrangers(file, live, warnings);

    Tuning tuning{file.path, kind == WeightsKind::Live ? LazyTensors() : names(file.averages).ours};
    tuning.tensors.insert(live.ours.begin(), live.ours.end());
    std::erase_if(tuning.tensors, [](const auto& each) { return each.first.ends_with(alphaSuffix); });
    if (!settleAlphas(tuning, file, live.ours))
        warnings.push_back(concat(file.path, " stores no alpha, so each adapter's is taken to be its rank."));
    if (model != nullptr)
        tuning.requireFits(model->outline());
    return tuning;
}

} // namespace burnish
