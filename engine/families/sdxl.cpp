#include "compute/host_to_device.h"
#include "families/components/clip.h"
#include "families/components/unet.h"
#include "families/components/vae.h"
#include "families/stable_diffusion/sd_spec.h"
#include "families/stable_diffusion/stable_diffusion.h"
#include "families/table.h"
#include "models/files/name_table.h"

namespace burnish {
namespace {

constexpr int64_t minSdxlClipSkip = 2;

// Podell et al. 2023: a second text encoder with a pooled output, and a UNet conditioned on the size and the crop.
class StableDiffusionXl final : public StableDiffusion {
public:
    using StableDiffusion::StableDiffusion;

    // The states are never those of the last layer, and skip the final norm. The pooled output comes from the first
    // chunk.
    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        const int64_t chunks = chunksFor(texts);
        const int64_t skip = std::max(minSdxlClipSkip, clipSkip());
        const ClipEncoder& first = encoders().front();
        const ClipEncoder& second = encoders().back();
        const at::Tensor ids = upload(second.idsOf(texts, chunks), device());
        const at::Tensor states = second.encoder.network()(ids, skip);
        const at::Tensor ends = second.endsOf(ids);
        const at::Tensor both =
            at::cat({first.encoder.network()(upload(first.idsOf(texts, chunks), device()), skip), states}, 2);
        return {{"text", joinChunks(both, chunks)},
                {"pooled",
                 second.encoder.network().pooled(states, skip, ends).slice(0, 0, std::nullopt, chunks).contiguous()}};
    }

    Conditioning encodeNegative(const std::string& text) const override {
        Conditioning conditioning = encodeText({text});
        if (text.empty() && pipeline().index.flag("force_zeros_for_empty_prompt", true))
            for (const auto& [name, tensor] : conditioning)
                tensor.zero_();
        return conditioning;
    }

    Conditioning encodeCropInfo(const CropInfo& crop) const override {
        const Shape numbers{crop.original.height, crop.original.width, crop.top, crop.left,
                            crop.size.height,     crop.size.width};
        return {{"frame", at::tensor(numbers).to(at::kFloat).unsqueeze(0)}};
    }
};

// Some files cut the first encoder off before its last layer, which never runs.
InferredConfig inferSdxlClipL(const WeightFiles& weights) {
    constexpr int64_t publishedLayers = 12;
    nlohmann::json config = inferClipConfig(weights, "quick_gelu");
    const int64_t layers = config["num_hidden_layers"];
    if (layers < publishedLayers && (layers + 1 == publishedLayers || !hasModule(weights.tensors, "final_layer_norm")))
        config["num_hidden_layers"] = layers + 1;
    return {config};
}

ComponentSpec clipGComponent() {
    ComponentSpec clip = clipComponent("lora_te2");
    clip.name = textEncoder2Name;
    clip.classes = {"CLIPTextModelWithProjection"};
    clip.tokenizer = {.folder = "tokenizer_2", .className = "CLIPTokenizer", .padsWithZero = true};
    clip.prefixes = {"conditioner.embedders.1.model."};
    clip.adapterNames.peftUsesStoredNames = true; // transformers 5 has `text_model` only with a projection.
    clip.adapterNames.prefix = "text_encoders.clip_g.transformer.";
    clip.adapterNames.needsWholeAttention = true;
    clip.toDiffusers = [](const LazyTensors& tensors, const ConfigFile*) { return textFromOpenClip(tensors); };
    clip.toOriginal = [](const LazyTensors& tensors, const ConfigFile&) { return textToOpenClip(tensors); };
    clip.inferConfig = [](const WeightFiles& weights) -> InferredConfig {
        nlohmann::json config = inferClipConfig(weights, "gelu");
        config["architectures"][0] = "CLIPTextModelWithProjection";
        config["projection_dim"] = shapeOf(weights, "text_projection")[0];
        return {config};
    };
    return clip;
}

void adaptToSdxl(std::vector<ComponentSpec>& components) {
    ComponentSpec& unet = components.at(0);
    unet.adapterNames.kohyaNames = unet.adapterNames.originalNames;
    unet.inferConfig = [](const WeightFiles& weights) -> InferredConfig {
        return {inferUnetConfig(weights, 128, headsWithDim64)};
    };
    ComponentSpec& vae = components.at(1);
    vae.overflowsFp16 = true;
    vae.inferConfig = [](const WeightFiles& weights) -> InferredConfig {
        return {inferVaeConfig(weights), {{"sample_size", 1024}, {"scaling_factor", 0.13025}}};
    };
    components.at(2).inferConfig = inferSdxlClipL;
    components.push_back(clipGComponent());
}

void readSdxlSettings(Pipeline& pipeline, const TensorFile& file) {
    readSdSchedule(pipeline, file);
    if (!storedConfig(file, "scheduler") && !pipeline.scheduler.flag(zeroSnrKey, false))
        pipeline.scheduler = pipeline.scheduler.with({{"timestep_spacing", "leading"}});
}

void writeSdxlSettings(LazyTensors& tensors, const Pipeline& pipeline) {
    writeZeroSnrMarker(tensors, pipeline);
    if (pipeline.scheduler.text("prediction_type", "") == "v_prediction")
        tensors["v_pred"] = LazyTensor::of(at::empty({0}));
}

} // namespace

FamilySpec sdxlSpec() {
    FamilySpec spec = stableDiffusionSpec("conditioner.embedders.0.transformer.", "lora_te1");
    spec.id = "sdxl";
    spec.title = "SDXL";
    spec.pipelineClasses = {"StableDiffusionXLPipeline"};
    spec.indexExtras = R"({"scheduler": ["diffusers", "DDIMScheduler"], "force_zeros_for_empty_prompt": true})";
    adaptToSdxl(spec.components);
    spec.preset = "sdxl";
    spec.baseModel = "stabilityai/stable-diffusion-xl-base-1.0";
    spec.catalogue = {{spec.baseModel, "Stable Diffusion XL",
                       "The largest Stable Diffusion, with many LoRAs to go with it. 1024 px.", "openrail++",
                       13'879 * CatalogueModel::megabyte, 12 * CatalogueModel::gibibyte}};
    spec.exportHints = {.defaultClipSkip = minSdxlClipSkip};
    spec.detect = [](const TensorFile& file) { return detectStableDiffusion(file) == "sdxl"; };
    spec.readFileSettings = readSdxlSettings;
    spec.writeFileSettings = writeSdxlSettings;
    spec.finishPipeline = [](Pipeline& pipeline) {
        repairSkippedLayers(pipeline, std::max(minSdxlClipSkip, settled(pipeline.settings.clipSkip)), true);
    };
    spec.exportNames = [](const Pipeline&, Prediction) -> ExportNames {
        return {"stable-diffusion-xl-v1-base", "sdxl_base_v1-0"};
    };
    spec.open = [](Pipeline pipeline, const ModelSettings& settings, at::Device device) -> std::unique_ptr<Family> {
        return std::make_unique<StableDiffusionXl>(std::move(pipeline), settings, device,
                                                   nlohmann::json{{"clip_sample", false}});
    };
    return spec;
}

} // namespace burnish
