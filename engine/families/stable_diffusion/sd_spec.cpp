#include "families/stable_diffusion/sd_spec.h"

#include "core/text.h"
#include "families/components/clip.h"
#include "families/components/unet.h"
#include "families/components/vae.h"
#include "families/stable_diffusion/stable_diffusion.h"
#include "models/files/name_table.h"

namespace burnish {
namespace {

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

ConfigFile publishedSdScheduler(const fs::path& source, Prediction prediction) {
    auto config = nlohmann::json::parse(R"({
        "_class_name": "DDIMScheduler", "num_train_timesteps": 1000, "beta_schedule": "scaled_linear",
        "beta_start": 0.00085, "beta_end": 0.012, "steps_offset": 1, "clip_sample": false, "set_alpha_to_one": false
    })");
    config["prediction_type"] = prediction == Prediction::Velocity ? "v_prediction" : "epsilon";
    return {source, config};
}

void repairModule(LazyTensors& tensors, const std::string& prefix, const std::string& fallbackPrefix) {
    for (const auto& [name, fallback] : prefixed(prefix, under(fallbackPrefix, tensors))) {
        LazyTensor& tensor = tensors.try_emplace(name, fallback).first->second;
        if (tensor.shape != fallback.shape)
            tensor = fallback;
        tensor.read = [read = tensor.read, readFallback = fallback.read] {
            const at::Tensor stored = read();
            return stored.to(at::kFloat).isfinite().all().item<bool>() ? stored
                                                                       : readFallback().to(stored.scalar_type());
        };
    }
}

} // namespace

FamilySpec stableDiffusionSpec(const std::string& clipPrefix, std::string kohyaClipPrefix) {
    ComponentSpec vae = vaeComponent();
    vae.prefixes = {"first_stage_model."};
    vae.inferConfig = [](const WeightFiles& weights) -> InferredConfig {
        return {inferVaeConfig(weights), {{"sample_size", 512}, {"scaling_factor", 0.18215}}};
    };

    ComponentSpec clip = clipComponent(std::move(kohyaClipPrefix));
    clip.prefixes = {clipPrefix};
    for (const char* other : {"cond_stage_model.transformer.", "cond_stage_model.model.",
                              "conditioner.embedders.0.transformer.", "conditioner.embedders.0.model."}) // SD-Turbo's.
        if (other != clipPrefix)
            clip.prefixes.emplace_back(other);
    clip.inferConfig = [](const WeightFiles& weights) -> InferredConfig {
        return {inferClipConfig(weights, "quick_gelu")};
    };

    return {
        .pipelineClasses = {"StableDiffusionPipeline"},
        .indexExtras = R"({"scheduler": ["diffusers", "DDIMScheduler"], "safety_checker": 0, "feature_extractor": 0})",
        .components = {unetComponent(), vae, clip},
        .preset = "sd",
        .recipeKeys = {"model.family", "model.prediction", "model.convert_prediction", "model.zero_terminal_snr",
                       "model.clip_skip", "model.exclamation_pads"},
        .isSelectable = true,
        .suitsShortCaptions = true,
        .isWholeModel =
            [](const TensorFile& file) {
                return file.weights.contains("model.diffusion_model.input_blocks.0.0.weight");
            },
        .readFileSettings = readSdSchedule,
        .writeFileSettings = writeZeroSnrMarker,
        .finishPipeline =
            [](Pipeline& pipeline) { repairSkippedLayers(pipeline, settled(pipeline.settings.clipSkip), false); },
        .open = [](Pipeline pipeline, const ModelSettings& settings, at::Device device) -> std::unique_ptr<Family> {
            return std::make_unique<StableDiffusion>(std::move(pipeline), settings, device,
                                                     nlohmann::json{{"clip_sample", false}, {"steps_offset", 1}});
        },
    };
}

std::string detectStableDiffusion(const TensorFile& file) {
    const ComponentSpec component = unetComponent();
    if (!hasTensor(file, component, "input_blocks.0.0.weight") && !hasTensor(file, component, "conv_in.weight"))
        return "";
    const WeightFiles unet(file.path, findComponent(component, file));
    if (unet.tensors.empty())
        return "";
    component.validateFile(file);
    const ConfigFile config(file.path, component.inferConfig(unet).fromShapes);
    const int64_t textWidth = config.count("cross_attention_dim", 1);
    const bool isXl = hasModule(unet.tensors, "add_embedding");
    if (config.count("in_channels", 4) == 9 || (isXl && textWidth == 1280))
        throw badInput(concat(file.path, isXl && textWidth == 1280 ? " is SDXL's refiner" : " is an inpainting model",
                              ", which Burnish cannot train."),
                       "Choose the text-to-image model that it goes with.");
    if (isXl)
        return "sdxl";
    return textWidth == 1024 || hasModule(file.weights, "cond_stage_model.model") ? "sd2" : "sd1";
}

void readSdSchedule(Pipeline& pipeline, const TensorFile& file) {
    const Prediction stated = statedPrediction(file);
    const Prediction prediction = stated == Prediction::Auto ? pipeline.settings.prediction : stated;
    const std::optional<ConfigFile> stored = storedConfig(file, "scheduler");
    pipeline.scheduler = stored.value_or(publishedSdScheduler(file.path, prediction));
    pipeline.knowsPrediction = stored || prediction != Prediction::Auto;
    if (file.weights.contains("v_pred"))
        pipeline.scheduler = pipeline.scheduler.with({{"prediction_type", "v_prediction"}});
    if (file.weights.contains("ztsnr") && !pipeline.scheduler.flag(zeroSnrKey, false))
        pipeline.scheduler = pipeline.scheduler.with({{zeroSnrKey, true}, {"timestep_spacing", "trailing"}});
}

void writeZeroSnrMarker(LazyTensors& tensors, const Pipeline& pipeline) {
    if (pipeline.scheduler.flag(zeroSnrKey, false))
        tensors["ztsnr"] = LazyTensor::of(at::empty({0}));
}

void repairSkippedLayers(Pipeline& pipeline, int64_t clipSkip, bool skipsFinalNorm) {
    if (clipSkip <= 1)
        return;
    Pipeline::Part& part = pipeline.parts.at(textEncoderName);
    part.open = [clipSkip, skipsFinalNorm, open = part.open, layers = part.config.count("num_hidden_layers", 12)] {
        WeightFiles files = open();
        for (int64_t layer = std::max<int64_t>(1, layers + 1 - clipSkip); layer < layers; ++layer)
            repairModule(files.tensors, concat("encoder.layers.", layer, "."), "encoder.layers.0.");
        if (skipsFinalNorm)
            repairModule(files.tensors, "final_layer_norm.", "encoder.layers.0.layer_norm1.");
        return files;
    };
}

} // namespace burnish
