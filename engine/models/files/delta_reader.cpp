#include "models/files/delta_reader.h"

#include "core/hash.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "models/files/adapter_files.h"
#include "models/files/adapter_key_mapping.h"
#include "models/files/embedding_files.h"
#include "models/files/single_file.h"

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

void requireKnownMethod(const TensorFile& file) {
    static const std::map<std::string, std::string> methods{{".lora_mid.", "Tucker LoCon"},
                                                            {".hada_t1", "Tucker LoHa"},
                                                            {".lokr_t2", "Tucker LoKr"},
                                                            {".lokr_w1_a", "a LoKr whose small matrix is split too"},
                                                            {".diff_b", "whole differences"},
                                                            {".oft_", "OFT"},
                                                            {".on_input", "IA3"}};
    const auto unknown = [&](const std::string& method) {
        return badInput(
            concat(file.path, " was trained with ", method, ". Burnish reads plain LoRA, DoRA, LoHa and LoKr."),
            "Merge it into its base with the tool that made it, and use that model.");
    };
    for (const auto& [name, tensor] : file.weights) {
        for (const auto& [sign, method] : methods)
            if (name.find(sign) != std::string::npos)
                throw unknown(method);
        if (const AdapterPart* part = adapterPartOf(name); part != nullptr &&
                                                           methods::dora()->findPart(part->suffix) == nullptr &&
                                                           file.weights.contains(layerOf(name) + doraScaleSuffix))
            throw unknown("DoRA over LoHa or LoKr");
    }
}

void requireCompleteAdapter(const WeightDelta& delta, const std::string& layer) {
    if (!isCompleteAdapter(delta.shapesOf(layer)))
        throw badInput(
            concat(delta.source, ": the adapter of `", layer, "` lacks a matrix, or its matrices do not fit together."),
            "Save or download it again.");
}

// Returns whether the file stored an alpha for every adapter.
bool resolveAlphas(WeightDelta& delta, const TensorFile& file, const LazyTensors& live, const LayerTable& layers) {
    const AdapterConfigs configs(file);
    bool stored = true;
    for (const auto& [name, tensor] : delta.tensors) {
        const std::string layer = layerOf(name);
        if (!isAdapterTensor(name) || delta.alphas.contains(layer))
            continue;
        requireCompleteAdapter(delta, layer);
        std::optional<double> alpha = live.contains(layer + alphaSuffix)
                                          ? live.at(layer + alphaSuffix).reshaped({}).read().item<double>()
                                          : configs.alphaOf(layer, delta.rankOf(layer));
        if (!alpha) {
            const Shape shape = layers.contains(layer) ? layers.at(layer)->weight.tensor.sizes().vec() : tensor.shape;
            alpha = kohyaAlphaOf(file, shape.size() > 2 && shape[2] > 1);
        }
        stored &= alpha.has_value();
        delta.alphas[layer] = alpha.value_or(0);
        if (!std::isfinite(delta.alphas[layer]))
            throw badInput(concat(file.path, ": the alpha of `", layer, "` is not finite."),
                           "Save or download it again.");
        if (delta.alphas[layer] == 0) // As kohya reads it.
            delta.alphas[layer] = static_cast<double>(delta.rankOf(layer));
    }
    return stored;
}

// A LoRA of zeros that an export has added for A1111. It could never learn.
bool isPlaceholder(const WeightDelta& delta, const std::string& layer) {
    return isTextEncoder(componentOf(layer)) && delta.methodOf(layer) == methods::lora() &&
           !delta.tensors.at(layer + downSuffix).read().any().item<bool>();
}

void reportUnmatched(const TensorFile& file, ToDiffusersKeys::MatchResult& sorted, std::vector<Notice>& warnings) {
    const auto adapter = std::ranges::find_if(sorted.unmatched, [](const std::string& name) {
        return isAdapterTensor(name) || name.find("lora") != std::string::npos;
    });
    if (adapter != sorted.unmatched.end() || sorted.matched.empty())
        throw badInput(concat(file.path, " does not fit this model, which has no layer for `",
                              adapter != sorted.unmatched.end() ? *adapter : sorted.unmatched.front(), "`."),
                       otherModelRemedy)
            .about({"model.base"});
    std::erase_if(sorted.unmatched, [](const std::string& name) { // Those without a dot are LDM's schedule.
        return name.starts_with("vae.") || name.find('.') == std::string::npos;
    });
    if (!sorted.unmatched.empty())
        warnings.emplace_back(
            notices::TensorsUnused{file.path, std::ssize(sorted.unmatched), sorted.unmatched.front()});
}

// Empty if the file has no VAE, or its VAE equals the base's at the file's precision.
std::string hashOfOtherVae(const TensorFile& file, const Pipeline& base) {
    if (!base.parts.contains(vaeName))
        return "";
    LazyTensors stored = prefixed("vae.", under("vae.", file.weights));
    for (const std::string& prefix : base.spec(vaeName).prefixes)
        stored.merge(prefixed(prefix, under(prefix, file.weights)));
    const LazyTensors fileVae = under("vae.", fromSingleFileNames(stored, base));
    if (fileVae.empty())
        return "";
    const LazyTensors baseVae = base.tensorsOf(vaeName);
    Hasher hasher;
    bool matchesBase = true;
    for (const auto& [name, lazy] : fileVae) {
        const at::Tensor tensor = lazy.read();
        matchesBase = matchesBase && baseVae.contains(name) && tensor.equal(baseVae.at(name).read().to(lazy.type));
        hasher.add(name).add(bytesOf(tensor.to(at::kFloat)));
    }
    return matchesBase ? "" : hasher.hex();
}

// A weight without an EMA uses its live value.
LazyTensors averagesOf(const TensorFile& file, const ToDiffusersKeys& names, const LazyTensors& live,
                       std::vector<Notice>& warnings) {
    if (file.averages.empty())
        throw badInput(concat(file.path, " has no EMA weights."), "Use its live weights.");
    const fs::path& source = file.averages.begin()->second.file;
    LazyTensors averages = names(file.averages).matched;
    std::erase_if(averages, [&](const auto& each) { return !live.contains(each.first); });
    if (averages.empty())
        throw badInput(concat("The EMA in ", source, " follows no weight of ", file.path, ": it has names such as `",
                              file.averages.begin()->first, "`."),
                       "Give the EMA that was saved with these weights, or do without.");
    if (averages.size() < live.size())
        warnings.emplace_back(notices::EmaIncomplete{source, std::ssize(averages), std::ssize(live)});
    averages.insert(live.begin(), live.end());
    return averages;
}

} // namespace

WeightDelta readDelta(const TensorFile& file, WeightsKind kind, const Family* model, const Notify& notify) {
    if (file.weights.empty())
        throw badInput(concat(file.path, " holds no weights."), "`burnish inspect` says what it does hold.");
    requireKnownMethod(file);
    std::vector<Notice> warnings; // Given only if the file can be used.
    const ToDiffusersKeys names(model);
    LazyTensors others = file.weights;
    LazyTensors embeddings = extractEmbeddings(file, others, model);
    for (const std::string& token : embeddingsListedIn(file.metadata))
        if (!embeddingsByToken(embeddings).contains(token))
            warnings.emplace_back(notices::EmbeddingMissing{token, file.path, embeddingFileBeside(file.path, token)});
    ToDiffusersKeys::MatchResult live = names(others);
    live.matched.merge(embeddings);
    reportUnmatched(file, live, warnings);

    WeightDelta delta{file.path, live.matched};
    std::erase_if(delta.tensors, [](const auto& each) { return each.first.ends_with(alphaSuffix); });
    if (kind == WeightsKind::Ema)
        delta.tensors = averagesOf(file, names, delta.tensors, warnings);
    const LayerTable layers = model != nullptr ? model->metaLayers() : LayerTable();
    if (!resolveAlphas(delta, file, live.matched, layers))
        warnings.emplace_back(notices::AlphaAssumed{file.path});
    const auto hasEffect = [&](const auto& each) {
        return isAdapterTensor(each.first) && startsAtZero(each.first) &&
               each.second.read().any().template item<bool>();
    };
    if (!delta.alphas.empty() && std::ranges::none_of(delta.tensors, hasEffect))
        warnings.emplace_back(notices::AdapterAllZeros{file.path});
    if (model != nullptr) {
        delta.requireFits(layers);
        delta.extractAdapters([&](const std::string& layer) { return isPlaceholder(delta, layer); });
        delta.otherVae = hashOfOtherVae(file, model->pipeline());
    }
    if (!delta.otherVae.empty())
        warnings.emplace_back(notices::OtherVaeIgnored{file.path});
    std::ranges::for_each(warnings, notify);
    return delta;
}

} // namespace burnish
