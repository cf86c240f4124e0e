#include "compute/host_to_device.h"
#include "core/bare_letters.h"
#include "core/text.h"
#include "families/components/clip.h"
#include "families/components/clip_encoder.h"
#include "families/components/flux_vae.h"
#include "families/flux/flux_family.h"
#include "families/table.h"
#include "models/files/name_table.h"
#include "nn/networks/t5.h"
#include "nn/tokenizers/t5_tokenizer.h"

namespace burnish {
namespace {

constexpr FluxVersion flux1Version{
    .defaults = R"({"in_channels": 64, "num_layers": 19, "num_single_layers": 38, "num_attention_heads": 24,
        "mlp_ratio": 4, "joint_attention_dim": 4096, "axes_dims_rope": [16, 56, 56], "rope_theta": 10000})",
    .bias = Bias::Present,
    .hasPooledText = true,
    .hasGatedMlp = false,
    .sharesModulation = false,
    .fusesSingleBlocks = false,
    .timeEmbedder = "time_text_embed",
    .mlpIn = "net.0.proj",
    .mlpOut = "net.2",
    .singleOut = "proj_out",
    .referenceStride = 1,
};

constexpr const char* kontextClass = "FluxKontextPipeline";

bool isKontext(const Pipeline& pipeline) {
    return pipeline.index.text("_class_name", "") == kontextClass;
}

// FLUX.1 dev, schnell and Kontext. T5 gives a state for each token, and CLIP a pooled one from its first chunk.
class Flux1 final : public FlowFamily {
public:
    Flux1(Pipeline files, const ModelSettings& settings, at::Device device)
        : FlowFamily(std::move(files), settings, device, {}),
          m_transformer(transformerName, pipeline(), FluxConfig(transformerConfig(pipeline()), flux1Version)),
          m_clip(textEncoderName, pipeline()), m_t5(textEncoder2Name, pipeline()),
          m_tokenizer(pipeline().tokenizers.at(textEncoder2Name), m_t5.config().vocabularySize) {
        const FluxConfig& config = m_transformer.config();
        add(m_transformer);
        add(m_clip.encoder);
        add(m_t5);
        const bool isDev = config.embedsGuidance;
        finish({.width = config.width(),
                .tokenChannels = config.channels,
                .preset = isDev ? pipeline().family->preset : "flux-distilled",
                .maxReferences = isKontext(pipeline()) ? 1 : 0,
                .embedsGuidance = isDev,
                .usesCfg = !isDev});
        requireFit(m_clip.encoder, "values for a text", m_clip.encoder.config().width, config.pooledWidth);
        requireFit(m_t5, "values for a token", m_t5.config().width, config.textWidth);
    }

    int64_t countTokens(const std::string& text) const override { return std::ssize(m_tokenizer.tokenize(text)); }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        Tensors rows;
        for (const std::string& text : texts) {
            std::vector<int64_t> ids = m_tokenizer.tokenize(text);
            if (std::ssize(ids) > info().maxTokens)
                ids[info().maxTokens - 1] = ids.back(); // The end token stays.
            ids.resize(info().maxTokens, m_tokenizer.padding());
            rows.push_back(at::tensor(ids));
        }
        const ClipTextEncoder& clip = m_clip.encoder.network();
        const at::Tensor clipIds = upload(m_clip.idsOf(texts, 1), device());
        return {{"text", toAutocastType(m_t5.network()(upload(at::stack(rows), device())))},
                {"pooled", clip.pooled(clip(clipIds, 1), 1, m_clip.endsOf(clipIds))}};
    }

    // As in diffusers, schnell uses CFG only if it is given a negative prompt.
    Conditioning encodeNegative(const std::string& text) const override {
        return text.empty() ? Conditioning() : FlowFamily::encodeNegative(text);
    }

private:
    std::string textFingerprint() const override { return m_clip.tokenizer.fingerprint() + m_tokenizer.fingerprint(); }
    at::Tensor forward(const FlowInputs& inputs) const override { return m_transformer.network()(inputs); }

    NetworkComponent<FluxTransformer, FluxConfig> m_transformer;
    ClipEncoder m_clip;
    NetworkComponent<T5Encoder, T5Config> m_t5;
    T5Tokenizer m_tokenizer;
};

ComponentSpec flux1Transformer() {
    ComponentSpec transformer = fluxTransformerComponent<flux1Version>();
    transformer.classes = {"FluxTransformer2DModel"};
    transformer.markers = {"x_embedder", "single_transformer_blocks.0.norm"};
    transformer.published = {"transformer of FLUX.1", "black-forest-labs/FLUX.1-dev/flux1-dev.safetensors"};
    transformer.inferConfig = [](const WeightFiles& weights) -> InferredConfig {
        nlohmann::json config = inferFluxTransformer(weights, flux1Version);
        config["_class_name"] = "FluxTransformer2DModel";
        config["pooled_projection_dim"] = shapeOf(weights, "time_text_embed.text_embedder.linear_1")[1];
        const int64_t headDim = config["attention_head_dim"];
        const int64_t spatial = headDim * 7 / 32 * 2;
        return {config, {{"axes_dims_rope", Shape{headDim - 2 * spatial, spatial, spatial}}}};
    };
    return transformer;
}

ComponentSpec flux1Clip() {
    ComponentSpec clip = clipComponent("lora_te1");
    clip.prefixes = {"text_encoders.clip_l.transformer."};
    clip.published = {
        "CLIP-L encoder", "comfyanonymous/flux_text_encoders/clip_l.safetensors", {"clip_l"}, "clip_text_model"};
    clip.inferConfig = [](const WeightFiles& weights) -> InferredConfig {
        const nlohmann::json assumed = inferClipConfig(weights, "quick_gelu");
        nlohmann::json fromShapes = assumed;
        fromShapes.erase("num_attention_heads");
        fromShapes.erase("hidden_act");
        return {fromShapes, assumed};
    };
    return clip;
}

InferredConfig inferT5(const WeightFiles& weights) {
    const Shape distances = shapeOf(weights, "encoder.block.0.layer.0.SelfAttention.relative_attention_bias");
    return {{{"model_type", "t5"},
             {"architectures", nlohmann::json::array({"T5EncoderModel"})},
             {"feed_forward_proj", "gated-gelu"},
             {"vocab_size", shapeOf(weights, "shared")[0]},
             {"d_model", shapeOf(weights, "shared")[1]},
             {"d_ff", shapeOf(weights, "encoder.block.0.layer.1.DenseReluDense.wi_0")[0]},
             {"d_kv", shapeOf(weights, "encoder.block.0.layer.0.SelfAttention.q")[0] / distances[1]},
             {"num_heads", distances[1]},
             {"num_layers", countModules(weights.tensors, "encoder.block")},
             {"relative_attention_num_buckets", distances[0]}}};
}

LazyTensors withSharedEmbedding(const LazyTensors& stored, const ConfigFile* /*config*/) {
    LazyTensors tensors = stored;
    if (const auto tied = stored.find("encoder.embed_tokens.weight"); tied != stored.end())
        tensors.emplace("shared.weight", tied->second);
    return tensors;
}

ComponentSpec flux1T5() {
    return {
        .name = textEncoder2Name,
        .role = Role::TextEncoder,
        .classes = {"T5EncoderModel", "T5ForConditionalGeneration"},
        .tokenizer =
            TokenizerSpec{
                .folder = "tokenizer_2", .className = "T5Tokenizer", .isReplaceable = true, .resourceFolder = "t5"},
        .prefixes = {"text_encoders.t5xxl.transformer."},
        .markers = {"encoder.block"},
        .published = {"T5-XXL encoder",
                      "comfyanonymous/flux_text_encoders/t5xxl_fp16.safetensors",
                      {"t5xxl_fp16", "t5xxl_fp8_e4m3fn_scaled", "t5xxl_fp8_e4m3fn", "t5-v1_1-xxl-encoder"},
                      "t5"},
        .adapterNames = {.kohyaPrefix = "lora_te3",
                         .prefix = "text_encoders.t5xxl.transformer.",
                         .loadsInDiffusers = false},
        .toDiffusers = withSharedEmbedding,
        .inferConfig = inferT5,
    };
}

bool hasBuiltInGuidance(const Pipeline& pipeline) {
    return pipeline.denoiserConfig().flag("guidance_embeds", false);
}

void finishFlux1(Pipeline& pipeline) {
    constexpr int64_t schnellTokens = 256;
    ModelSettings& settings = pipeline.settings;
    if (!hasBuiltInGuidance(pipeline) && !settings.textTokens)
        settings.textTokens = pipeline.index.count(textTokensKey, settings.isOfFormat1 ? 512 : schnellTokens);
    completeFlowIndex(pipeline);
    // Kontext has dev's tensors, so only the name of a single file tells them apart.
    if (bareLetters(pipeline.denoiserConfig().path().stem()).find("kontext") != std::string::npos)
        pipeline.index = pipeline.index.with({{"_class_name", kontextClass}});
}

} // namespace

FamilySpec flux1Spec() {
    return {
        .id = "flux1",
        .title = "FLUX.1",
        .editingTitle = "FLUX.1 Kontext",
        .pipelineClasses = {"FluxPipeline", kontextClass},
        .indexExtras = flowIndexExtras,
        .components = {flux1Transformer(), flux1Vae(), flux1Clip(), flux1T5()},
        .preset = "flux1",
        .recipeKeys = {"model.text_tokens", "model.training_guidance"},
        .catalogue = {{"black-forest-labs/FLUX.1-schnell", "FLUX.1 schnell",
                       "Generates in four steps, which long training undoes. It needs a Hugging Face token. 1024 px.",
                       "apache-2.0", 33'730 * CatalogueModel::megabyte, 15 * CatalogueModel::gibibyte},
                      {"black-forest-labs/FLUX.1-dev", "FLUX.1 dev",
                       "The base of most FLUX LoRAs. It needs a Hugging Face token. 1024 px.",
                       "flux-1-dev-non-commercial-license", 33'750 * CatalogueModel::megabyte,
                       15 * CatalogueModel::gibibyte},
                      {"black-forest-labs/FLUX.1-Kontext-dev", "FLUX.1 Kontext dev",
                       "Edits an image as it is told. It needs a Hugging Face token. 1024 px.",
                       "flux-1-dev-non-commercial-license", 33'750 * CatalogueModel::megabyte,
                       16 * CatalogueModel::gibibyte}},
        .licence = {"flux-1-dev-non-commercial-license", "FLUX.1 dev, non-commercial",
                    "It forbids commercial use of the model, and of what is trained from it."},
        .baseModel = "black-forest-labs/FLUX.1-dev",
        .splitFilePattern = "flux",
        .detect = [](const TensorFile& file) { return holdsFluxTransformer(file, flux1Transformer()); },
        .readFileSettings =
            [](Pipeline& pipeline, const TensorFile& file) {
                readFluxSchedule(pipeline, file, hasBuiltInGuidance(pipeline));
            },
        .finishPipeline = finishFlux1,
        .exportNames = [](const Pipeline& pipeline, Prediction) -> ExportNames {
            return {hasBuiltInGuidance(pipeline) ? "flux-1-dev" : "flux-1-schnell", "flux1", "networks.lora_flux"};
        },
        .open = openFamily<Flux1>,
    };
}

} // namespace burnish
