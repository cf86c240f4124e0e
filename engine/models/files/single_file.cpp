#include "models/files/single_file.h"

#include "core/text.h"
#include "formats/fp8.h"
#include "models/files/inferred_configs.h"
#include "models/files/ldm_names.h"
#include "models/files/stored_configs.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>
#include <set>

namespace burnish {
namespace {

struct PartPlace {
    const char* prefix;
    const char* part;
    Architecture architecture; // Auto for all.
    bool isOpenClip = false;
};

// A part is read from any of its places, and written to the first that its architecture has.
constexpr auto partPlaces = std::to_array<PartPlace>({
    {"model.diffusion_model.", unetName, Architecture::Auto},
    {"first_stage_model.", vaeName, Architecture::Auto},
    {"cond_stage_model.transformer.", textName, Architecture::Sd1},
    {"cond_stage_model.model.", textName, Architecture::Sd2, true},
    {"conditioner.embedders.0.transformer.", textName, Architecture::Sdxl},
    {"conditioner.embedders.1.model.", secondTextName, Architecture::Sdxl, true},
    {"conditioner.embedders.0.model.", textName, Architecture::Sd2, true}, // SD-Turbo's.
});

// SD 2 stores one layer more than it runs.
void dropLastLayer(LazyTensors& text, int64_t layersRun) {
    const std::string unused = concat("encoder.layers.", layersRun, ".");
    std::erase_if(text, [&](const auto& each) { return each.first.starts_with(unused); });
}

LazyTensors toOurs(const std::string& part, const LazyTensors& stored) {
    if (!isTextEncoder(part))
        return withPresentNames(part == unetName ? unetFromLdm(stored) : vaeFromLdm(stored));
    constexpr int64_t sd2Layers = 23;
    LazyTensors text = withPresentNames(textFromOpenClip(stored));
    if (part == textName) {
        text.erase("text_projection.weight");
        if (const int64_t layers = countModules(stored, "transformer.resblocks"); layers > 1 && layers != sd2Layers)
            dropLastLayer(text, layers - 1);
    }
    return text;
}

// Empty if the file does not hold it.
LazyTensors findPart(const std::string& part, const LazyTensors& all, std::vector<std::string> prefixes = {}) {
    prefixes.insert(prefixes.begin(), part + ".");
    for (const PartPlace& place : partPlaces)
        if (place.part == part)
            prefixes.insert(prefixes.begin(), place.prefix);
    const char* imageSign = part == unetName ? "up_blocks" : "decoder";
    const char* sign = isTextEncoder(part) ? "embeddings" : imageSign;
    for (const std::string& prefix : prefixes)
        if (LazyTensors tensors = toOurs(part, withoutFp8(under(prefix, all)));
            hasModule(tensors, sign) && (part != unetName || tensors.contains("conv_in.weight")))
            return tensors;
    return {};
}

Architecture detectArchitecture(const TensorFile& file, const LazyTensors& unet) {
    const ConfigFile config = inferConfig(unetName, {file.path, unet}, Architecture::Sd1);
    const int64_t textWidth = config.count("cross_attention_dim", 1);
    const bool isXl = hasModule(unet, "add_embedding");
    if (config.count("in_channels", 4) == 9 || (isXl && textWidth == 1280))
        throw badInput(concat(file.path, isXl && textWidth == 1280 ? " is SDXL's refiner" : " is an inpainting model",
                              ", which Burnish cannot train."),
                       "Choose the text-to-image model that it goes with.");
    if (isXl)
        return Architecture::Sdxl;
    return textWidth == 1024 || hasModule(file.weights, "cond_stage_model.model") ? Architecture::Sd2
                                                                                  : Architecture::Sd1;
}

// By the keys that ComfyUI knows them by.
void refuseEdm(const TensorFile& file) {
    const bool isCosXl = hasModule(file.weights, "edm_vpred");
    if (isCosXl || file.weights.contains("edm_mean"))
        throw badInput(concat(file.path, " is an EDM model, as ", isCosXl ? "CosXL" : "Playground v2.5",
                              " is, and Burnish does not have that noise schedule."),
                       "Choose an SDXL model that predicts noise or v.");
}

// ComfyUI and A1111 go by the key alone, so a merge may carry the metadata of another model unnoticed.
Prediction statedPrediction(const TensorFile& file) {
    if (file.weights.contains("v_pred"))
        return Prediction::Velocity;
    for (const char* key : {"modelspec.prediction_type", "modelspec.predict_key"}) {
        const std::string stated = file.metadata.contains(key) ? asciiLower(file.metadata.at(key)) : "";
        if (stated.starts_with('v'))
            return Prediction::Velocity;
        if (stated.starts_with("eps"))
            return Prediction::Epsilon;
    }
    return Prediction::Auto;
}

// Other tools expect SD 2's unused layer and projection.
LazyTensors withUnusedTensors(LazyTensors text) {
    const int64_t layers = countModules(text, "encoder.layers");
    text.merge(
        prefixed(concat("encoder.layers.", layers, "."), under(concat("encoder.layers.", layers - 1, "."), text)));
    const LazyTensor& norm = text.at("final_layer_norm.weight");
    text["text_projection.weight"] = LazyTensor::of(at::eye(norm.values(), norm.type));
    return text;
}

LazyTensors toTheirs(const PartPlace& place, const Pipeline& pipeline) {
    const std::string part = place.part;
    const LazyTensors ours = pipeline.tensorsOf(part);
    if (!isTextEncoder(part))
        return part == unetName ? ldmUnetNames(pipeline.parts.at(part).config).toTheirs(ours) : vaeToLdm(ours);
    if (!place.isOpenClip)
        return prefixed("text_model.", ours);
    LazyTensors theirs = textToOpenClip(part == textName ? withUnusedTensors(ours) : ours);
    theirs["logit_scale"] = LazyTensor::of(at::full({}, std::log(100.0), theirs.begin()->second.type));
    return theirs;
}

} // namespace

bool isSingleFile(const TensorFile& file) {
    return file.weights.contains("model.diffusion_model.input_blocks.0.0.weight");
}

Pipeline readSingleFile(const TensorFile& file, const ModelSettings& settings) {
    std::map<std::string, LazyTensors> parts;
    for (const std::string& name : partNamesOf(Architecture::Sdxl))
        if (LazyTensors tensors = findPart(
                name, file.weights, name == unetName ? std::vector<std::string>{""} : std::vector<std::string>{});
            !tensors.empty())
            parts[name] = std::move(tensors);
    if (!parts.contains(unetName))
        throw badInput(
            concat(file.path, " holds no UNet of Stable Diffusion 1.x, 2.x or XL, and no transformer of FLUX."),
            "If it is a LoRA, use `burnish sample --lora` or `burnish import`. `burnish inspect` shows what "
            "it holds.");
    refuseEdm(file);
    const Architecture detected = detectArchitecture(file, parts[unetName]);
    const Architecture architecture = settings.family == Architecture::Auto ? detected : settings.family;
    const Prediction stated = statedPrediction(file);
    Pipeline pipeline =
        inferPipeline(file.path, parts, architecture, stated == Prediction::Auto ? settings.prediction : stated);
    if (architecture == detected) {
        for (auto& [name, part] : pipeline.parts)
            part.config = storedConfig(file, name).value_or(part.config);
        pipeline.index = storedConfig(file, "index").value_or(pipeline.index);
        if (const std::optional<ConfigFile> scheduler = storedConfig(file, "scheduler")) {
            pipeline.scheduler = *scheduler;
            pipeline.knowsPrediction = true;
        }
    }
    if (file.weights.contains("v_pred"))
        pipeline.scheduler = pipeline.scheduler.with({{"prediction_type", "v_prediction"}});
    if (file.weights.contains("ztsnr") && !pipeline.scheduler.flag(zeroSnrKey, false))
        pipeline.scheduler = pipeline.scheduler.with({{zeroSnrKey, true}, {"timestep_spacing", "trailing"}});
    return pipeline;
}

Pipeline::Part readPartOfFile(const std::string& name, const TensorFile& file, const Pipeline& base) {
    const WeightFiles weights(file.path, findPart(name, file.weights, {""}));
    if (weights.tensors.empty())
        throw badInput(concat(file.path, " holds no ", name, "."), concat("Give `model.", name, "` a file that does."),
                       {{"model." + name, ""}});
    if (name == unetName)
        refuseEdm(file);
    const auto config = [&] {
        if (const auto own = configWith(file, name))
            return *own;
        return base.parts.contains(name) ? base.parts.at(name).config : inferConfig(name, weights, base.architecture);
    };
    return {config(), [weights] { return WeightFiles(weights); }};
}

LazyTensors fromSingleFileNames(LazyTensors tensors, const Pipeline& base) {
    for (const PartPlace& place : partPlaces) {
        const std::string part = place.part;
        LazyTensors found = under(place.prefix, tensors);
        if (found.empty() || !base.parts.contains(part))
            continue;
        std::erase_if(tensors, [&](const auto& each) { return each.first.starts_with(place.prefix); });
        const ConfigFile& config = base.parts.at(part).config;
        if (!isTextEncoder(part))
            found = part == unetName ? ldmUnetNames(config).toOurs(found) : vaeFromLdm(found);
        else
            found = withPresentNames(textFromOpenClip(found));
        if (part == textName) {
            found.erase("text_projection.weight");
            dropLastLayer(found, config.count("num_hidden_layers", 12));
        }
        tensors.merge(prefixed(part + ".", found));
    }
    return tensors;
}

void requireFitsSingleFile(const Pipeline& pipeline) {
    if (pipeline.architecture == Architecture::Ddpm ||
        pipeline.parts.at(vaeName).config.text("_class_name", "") == "AutoencoderTiny")
        throw badInput(
            concat("A single file has no names for ",
                   pipeline.architecture == Architecture::Ddpm ? "an unconditional model" : "a tiny autoencoder",
                   " such as this one's, so ComfyUI and A1111 could not load it."),
            "Export it as `diffusers` or `torch`.");
}

void writeSingleFile(const fs::path& path, const Pipeline& pipeline, Metadata metadata) {
    LazyTensors tensors;
    std::set<std::string> written;
    for (const PartPlace& place : partPlaces)
        if ((place.architecture == Architecture::Auto || place.architecture == pipeline.architecture) &&
            written.insert(place.part).second)
            tensors.merge(prefixed(place.prefix, toTheirs(place, pipeline)));
    if (pipeline.architecture == Architecture::Sdxl && pipeline.scheduler.text("prediction_type", "") == "v_prediction")
        tensors["v_pred"] = LazyTensor::of(at::empty({0}));
    if (pipeline.scheduler.flag(zeroSnrKey, false))
        tensors["ztsnr"] = LazyTensor::of(at::empty({0}));
    streamSafetensors(path, tensors, withConfigs(std::move(metadata), pipeline));
}

} // namespace burnish
