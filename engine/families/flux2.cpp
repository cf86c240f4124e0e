#include "core/text.h"
#include "families/components/flux_vae.h"
#include "families/components/qwen.h"
#include "families/flux/flux_family.h"
#include "families/table.h"
#include "models/files/name_table.h"
#include "models/model_location.h"

namespace burnish {
namespace {

constexpr FluxVersion flux2Version{
    .defaults = R"({"in_channels": 128, "num_layers": 8, "num_single_layers": 48, "num_attention_heads": 48,
        "mlp_ratio": 3, "joint_attention_dim": 15360, "axes_dims_rope": [32, 32, 32, 32], "rope_theta": 2000,
        "guidance_embeds": true})",
    .bias = Bias::Absent,
    .hasPooledText = false,
    .hasGatedMlp = true,
    .sharesModulation = true,
    .fusesSingleBlocks = true,
    .timeEmbedder = "time_guidance_embed",
    .mlpIn = "linear_in",
    .mlpOut = "linear_out",
    .singleOut = "attn.to_out",
    .referenceStride = 10,
};

constexpr const char* distilledKey = "is_distilled"; // In model_index.json.
constexpr int64_t deepestKleinLayer = 27;

// klein reads the hidden states after layers 9, 18 and 27. Shallower test models use 1/4, 1/2 and 3/4 of their depth.
Qwen3EncoderConfig kleinQwenConfig(const Pipeline& pipeline) {
    Qwen3EncoderConfig config = readQwenConfig(pipeline, deepestKleinLayer);
    const int64_t stride = config.layers > deepestKleinLayer ? deepestKleinLayer / 3 : config.layers / 4;
    if (stride == 0)
        throw pipeline.parts.at(textEncoderName).config.unsupported("num_hidden_layers", "4 or more");
    config.outputLayers = {stride, 2 * stride, 3 * stride};
    return config;
}

// The curve that its makers fitted to the size and the number of steps.
double fittedShift(double tokens, int64_t steps) {
    const double inTenSteps = 8.73809524e-05 * tokens + 1.89833333;
    const double inTwoHundred = 0.00016927 * tokens + 0.45666666;
    return std::exp(tokens > 4300 ? inTwoHundred
                                  : std::lerp(inTenSteps, inTwoHundred, static_cast<double>(steps - 10) / 190));
}

FlowSchedule::Sampling kleinSampling(const Pipeline& /*pipeline*/) {
    return {.shiftFor = fittedShift};
}

// Its VAE packs the patches itself.
class Flux2Klein final : public QwenFlowFamily {
public:
    Flux2Klein(Pipeline files, const ModelSettings& settings, at::Device device)
        : QwenFlowFamily(std::move(files), settings, device, {.packsPatches = false, .sampling = kleinSampling},
                         kleinQwenConfig, PromptTemplate::chatWithoutThinking()),
          m_transformer(transformerName, pipeline(), FluxConfig(transformerConfig(pipeline()), flux2Version)) {
        const FluxConfig& config = m_transformer.config();
        if (config.embedsGuidance)
            throw pipeline().denoiserConfig().unsupported("guidance_embeds", "false, as in FLUX.2 klein");
        add(m_transformer);
        const bool isDistilled = pipeline().index.flag(distilledKey, false);
        finish({.width = config.width(),
                .tokenChannels = config.channels,
                .preset = isDistilled ? "flux-distilled" : pipeline().family->preset,
                .maxReferences = 10,
                .usesCfg = !isDistilled});
        requireTextWidth(config.textWidth);
    }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        return {{"text", encodeWithQwen(texts, info().maxTokens).states}};
    }

private:
    at::Tensor forward(const FlowInputs& inputs) const override { return m_transformer.network()(inputs); }

    NetworkComponent<FluxTransformer, FluxConfig> m_transformer;
};

// ComfyUI knows these only by their original names.
NameTable kleinKohyaNames(const ConfigFile& config) {
    NameTable names;
    for (const FusedLayer& layer : fluxLayers({config, flux2Version}))
        if (const std::string& path = layer.members.front();
            path.starts_with("time_guidance_embed.") || path.find("_stream_modulation") != std::string::npos)
            names.add(path, layer.originalName);
    return names;
}

ComponentSpec kleinTransformer() {
    ComponentSpec transformer = fluxTransformerComponent<flux2Version>();
    transformer.classes = {"Flux2Transformer2DModel"};
    transformer.markers = {"x_embedder", "single_stream_modulation"};
    transformer.published = {"transformer of FLUX.2 klein",
                             "black-forest-labs/FLUX.2-klein-base-4B/flux-2-klein-base-4b.safetensors"};
    transformer.adapterNames.kohyaNames = kleinKohyaNames;
    transformer.inferConfig = [](const WeightFiles& weights) -> InferredConfig {
        nlohmann::json config = inferFluxTransformer(weights, flux2Version);
        config["_class_name"] = "Flux2Transformer2DModel";
        config["timestep_guidance_channels"] = shapeOf(weights, "time_guidance_embed.timestep_embedder.linear_1")[1];
        config["mlp_ratio"] = static_cast<double>(shapeOf(weights, "transformer_blocks.0.ff.linear_out")[1]) /
                              static_cast<double>(shapeOf(weights, "x_embedder")[0]);
        return {config, {{"axes_dims_rope", Shape(4, config["attention_head_dim"].get<int64_t>() / 4)}}};
    };
    return transformer;
}

ComponentSpec kleinQwen3() {
    ComponentSpec qwen = qwen3Of4B();
    qwen.variantFor = [](const Pipeline& pipeline) -> const ComponentSpec* {
        constexpr int64_t textWidthOf9B = 12288;
        static const ComponentSpec larger = qwen3Of8B();
        const bool is9B = pipeline.parts.contains(transformerName) &&
                          pipeline.denoiserConfig().count("joint_attention_dim", 1) == textWidthOf9B;
        return is9B ? &larger : nullptr;
    };
    return qwen;
}

void readKleinSettings(Pipeline& pipeline, const TensorFile& file) {
    if (hasModule(pipeline.tensorsOf(transformerName), "time_guidance_embed.guidance_embedder"))
        throw badInput(concat(file.path, " is FLUX.2 dev, which Burnish cannot train."), "Choose FLUX.2 klein base.");
    readFluxSchedule(pipeline, file, /*shiftsBySize=*/true);
    if (!storedConfig(file, "index"))
        pipeline.unknownDistillation =
            unknownDistillationError(pipeline, "FLUX.2 klein base or the distilled klein", 4);
}

// The two kinds of klein have the same tensors, so only the name that a file was published under tells them apart.
std::optional<bool> isNamedDistilled(const fs::path& file) {
    const std::string name = unquantisedName(file);
    for (const std::string size : {"4b", "9b"}) {
        if (name.starts_with("flux2kleinbase" + size))
            return false;
        for (const char* variant : {"", "fp8", "kv", "kvfp8"})
            if (name == concat("flux2klein", size, variant))
                return true;
    }
    return std::nullopt;
}

void finishKlein(Pipeline& pipeline) {
    ModelSettings& settings = pipeline.settings;
    if (!settings.distilled && settings.isOfFormat1) // Format 1 assumed that a single file is base.
        settings.distilled = pipeline.index.flag(distilledKey, false);
    if (!settings.distilled && (pipeline.unknownDistillation || !settings.transformer.empty()))
        settings.distilled = isNamedDistilled(pipeline.denoiserConfig().path());
    if (!settings.distilled && pipeline.index.flag(distilledKey, false))
        settings.distilled = true;
    completeFlowIndex(pipeline);
    if (settings.distilled) {
        pipeline.unknownDistillation.reset();
        pipeline.index = pipeline.index.with({{distilledKey, *settings.distilled}});
    }
}

} // namespace

FamilySpec flux2Spec() {
    return {
        .id = "flux2",
        .title = "FLUX.2 klein",
        .editingTitle = "FLUX.2 klein",
        .pipelineClasses = {"Flux2KleinPipeline"},
        .indexExtras = flowIndexExtras,
        .components = {kleinTransformer(), flux2Vae(), kleinQwen3()},
        .preset = "flux2",
        .recipeKeys = {"model.text_tokens", "model.training_guidance", "model.distilled"},
        .catalogue = {{"black-forest-labs/FLUX.2-klein-base-4B", "FLUX.2 klein base 4B",
                       "Today's kind of model, made to be fine-tuned, and small enough for a 16 GB card. 1024 px.",
                       "apache-2.0", 15'980 * CatalogueModel::megabyte, 14 * CatalogueModel::gibibyte, false, true}},
        .licence = {"flux-non-commercial-license", "FLUX, non-commercial", // Of the 9B models.
                    "It forbids commercial use of the model, and of what is trained from it."},
        .splitFilePattern = "flux",
        .detect = [](const TensorFile& file) { return holdsFluxTransformer(file, kleinTransformer()); },
        .readFileSettings = readKleinSettings,
        .finishPipeline = finishKlein,
        .exportNames = [](const Pipeline&, Prediction) -> ExportNames {
            return {"flux-2-klein", "flux_2_klein", "networks.lora_flux_2"};
        },
        .open = openFamily<Flux2Klein>,
    };
}

} // namespace burnish
