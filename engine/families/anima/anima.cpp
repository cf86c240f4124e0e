#include "compute/host_to_device.h"
#include "core/text.h"
#include "families/anima/cosmos_transformer.h"
#include "families/anima/text_adapter.h"
#include "families/components/qwen.h"
#include "families/components/wan_vae.h"
#include "families/table.h"
#include "models/distillation.h"
#include "models/files/name_table.h"
#include "models/files/single_file.h"
#include "nn/tokenizers/t5_tokenizer.h"

namespace burnish {
namespace {

constexpr const char* textAdapterName = "text_conditioner";
constexpr const char* textAdapterModule = "llm_adapter";

Qwen3EncoderConfig animaQwenConfig(const Pipeline& pipeline) {
    Qwen3EncoderConfig config(pipeline.parts.at(textEncoderName).config);
    config.appliesFinalNorm = true;
    return config;
}

class Anima final : public QwenFlowFamily {
public:
    Anima(Pipeline files, const ModelSettings& settings, at::Device device)
        : QwenFlowFamily(std::move(files), settings, device, {}, animaQwenConfig, {}),
          m_transformer(transformerName, pipeline(), CosmosConfig(transformerConfig(pipeline()))),
          m_textAdapter(textAdapterName, pipeline()),
          m_t5Tokenizer(pipeline().tokenizers.at(textAdapterName), m_textAdapter.config().vocabularySize) {
        add(m_transformer);
        add(m_textAdapter);
        const CosmosConfig& config = m_transformer.config();
        const bool isTurbo = pipeline().settings.distilled.value_or(false);
        finish({.width = config.width(),
                .tokenChannels = config.channels,
                .preset = isTurbo ? "anima-turbo" : pipeline().family->preset,
                .tokensPerChunk = 1,
                .needsTrainingAdapter = isTurbo});
        requireTextWidth(m_textAdapter.config().sourceWidth);
        requireFit(m_textAdapter, "values for a token", m_textAdapter.config().outWidth, config.textWidth);
    }

    int64_t countTokens(const std::string& text) const override { return std::ssize(m_t5Tokenizer.tokenize(text)); }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        Tensors rows;
        std::ranges::transform(texts, std::back_inserter(rows), std::bind_front(&Anima::adaptedText, this));
        return {{"text", toAutocastType(at::cat(rows))}};
    }

private:
    at::Tensor adaptedText(const std::string& text) const {
        Shape ids = m_t5Tokenizer.tokenize(text);
        if (std::ssize(ids) > info().maxTokens)
            ids.erase(ids.begin() + info().maxTokens - 1, ids.end() - 1); // The end token stays.
        // Qwen has no token for an empty text, and attending to one state of zeros is attending to none.
        const int64_t length = std::ssize(tokenizer().tokenize(text, info().maxTokens));
        const at::Tensor states =
            length > 0 ? encodeWithQwen({text}, length).states : encodeWithQwen({" "}, 1).states * 0;
        return m_textAdapter.network()(upload(at::tensor(ids).unsqueeze(0), device()), states);
    }

    std::string textFingerprint() const override { return tokenizer().fingerprint() + m_t5Tokenizer.fingerprint(); }
    at::Tensor forward(const FlowInputs& inputs) const override { return m_transformer.network()(inputs); }

    NetworkComponent<CosmosTransformer, CosmosConfig> m_transformer;
    NetworkComponent<TextAdapter, TextAdapterConfig> m_textAdapter;
    T5Tokenizer m_t5Tokenizer;
};

NameTable cosmosNames(int64_t blocks) {
    NameTable table;
    table.add("patch_embed.proj", "x_embedder.proj.1");
    table.add("time_embed.t_embedder", "t_embedder.1");
    table.add("time_embed.norm", "t_embedding_norm");
    table.add("norm_out", "final_layer.adaln_modulation", {{"linear_1", "1"}, {"linear_2", "2"}});
    table.add("proj_out", "final_layer.linear");
    for (int64_t index = 0; index < blocks; ++index) {
        const auto add = [&](const char* diffusersName, const std::string& originalName, NameTable::Pairs inner) {
            table.add(concat("transformer_blocks.", index, ".", diffusersName),
                      concat("blocks.", index, ".", originalName), inner);
        };
        for (const auto& [norm, part] : {std::pair{"norm1", "self_attn"}, {"norm2", "cross_attn"}, {"norm3", "mlp"}})
            add(norm, concat("adaln_modulation_", part), {{"linear_1", "1"}, {"linear_2", "2"}});
        for (const auto& [attention, part] : {std::pair{"attn1", "self_attn"}, {"attn2", "cross_attn"}})
            add(attention, part,
                {{"to_q", "q_proj"},
                 {"to_k", "k_proj"},
                 {"to_v", "v_proj"},
                 {"to_out.0", "output_proj"},
                 {"norm_q", "q_norm"},
                 {"norm_k", "k_norm"}});
        add("ff", "mlp", {{"net.0.proj", "layer1"}, {"net.2", "layer2"}});
    }
    return table;
}

NameTable cosmosNamesOf(const ConfigFile& file) {
    return cosmosNames(CosmosConfig(file).blocks);
}

LazyTensors cosmosFromOriginal(const LazyTensors& stored, const ConfigFile* config) {
    LazyTensors tensors =
        (config != nullptr ? cosmosNamesOf(*config) : cosmosNames(countModules(stored, "blocks"))).toDiffusers(stored);
    std::erase_if(tensors,
                  [](const auto& each) { // Besides the text adapter, these are leftovers from Cosmos's training.
                      const std::string& name = each.first;
                      return name.starts_with(textAdapterModule) || name.starts_with("pos_embedder.") ||
                             name.starts_with("accum_") || name.ends_with("._extra_state");
                  });
    return tensors;
}

// RoPE's scales are those that ComfyUI assumes.
InferredConfig inferCosmos(const WeightFiles& weights) {
    const Shape output = shapeOf(weights, "proj_out");
    const int64_t headDim = shapeOf(weights, "transformer_blocks.0.attn1.norm_q", 1)[0];
    const Shape mlp = shapeOf(weights, "transformer_blocks.0.ff.net.2");
    return {{{"_class_name", "CosmosTransformer3DModel"},
             {"in_channels", output[0] / 4},
             {"out_channels", output[0] / 4},
             {"num_layers", countModules(weights.tensors, "transformer_blocks")},
             {"attention_head_dim", headDim},
             {"num_attention_heads", output[1] / headDim},
             {"mlp_ratio", static_cast<double>(mlp[1]) / static_cast<double>(mlp[0])},
             {"text_embed_dim", shapeOf(weights, "transformer_blocks.0.attn2.to_k")[1]},
             {"adaln_lora_dim", shapeOf(weights, "norm_out.linear_1")[0]},
             {"extra_pos_embed_type", nullptr}},
            {{"rope_scale", {1.0, 4.0, 4.0}}}};
}

InferredConfig inferTextAdapter(const WeightFiles& weights) {
    const Shape key = shapeOf(weights, "blocks.0.cross_attn.k_proj");
    return {{{"_class_name", "AnimaTextConditioner"},
             {"target_vocab_size", shapeOf(weights, "embed")[0]},
             {"target_dim", shapeOf(weights, "embed")[1]},
             {"source_dim", key[1]},
             {"model_dim", key[0]},
             {"num_layers", countModules(weights.tensors, "blocks")},
             {"num_attention_heads", key[0] / shapeOf(weights, "blocks.0.cross_attn.k_norm", 1)[0]},
             {"mlp_ratio", static_cast<double>(shapeOf(weights, "blocks.0.mlp.0")[0]) / static_cast<double>(key[0])}}};
}

ComponentSpec animaTransformer() {
    return {
        .name = transformerName,
        .classes = {"CosmosTransformer3DModel"},
        .prefixes = {"model.diffusion_model.", "net.", "diffusion_model."},
        .markers = {"patch_embed.proj", "transformer_blocks.0.attn2"},
        .published = {"transformer of Anima",
                      "circlestone-labs/Anima/split_files/diffusion_models/anima-base-v1.0.safetensors"},
        .adapterNames = {.layout = AdapterLayout::OriginalNames, .hasAnyDepth = true, .originalNames = cosmosNamesOf},
        .toDiffusers = cosmosFromOriginal,
        .toOriginal = [](const LazyTensors& tensors,
                         const ConfigFile& config) { return cosmosNamesOf(config).toForeign(tensors); },
        .inferConfig = inferCosmos,
    };
}

ComponentSpec animaTextAdapter() {
    const ComponentSpec transformer = animaTransformer();
    ComponentSpec adapter{
        .name = textAdapterName,
        .role = Role::TextEncoder,
        .classes = {"AnimaTextConditioner"},
        .tokenizer = TokenizerSpec{.folder = "t5_tokenizer", .className = "T5Tokenizer", .resourceFolder = "t5"},
        .moduleInDenoiser = textAdapterModule,
        .markers = {"embed", "blocks.0.norm_cross_attn"},
        .published = {"text adapter of Anima", transformer.published.hubId},
        .adapterNames = {.prefix = concat(transformer.adapterNames.prefix, textAdapterModule, ".")},
        .inferConfig = inferTextAdapter,
    };
    for (const std::string& prefix : transformer.prefixes)
        adapter.prefixes.push_back(concat(prefix, textAdapterModule, "."));
    adapter.prefixes.push_back(concat(textAdapterModule, "."));
    return adapter;
}

// In a checkpoint of Anima, ComfyUI looks for these two under Stable Diffusion's prefixes.
ComponentSpec animaVae() {
    ComponentSpec vae = qwenImageVae();
    vae.prefixes.insert(vae.prefixes.begin(), "first_stage_model.");
    return vae;
}

ComponentSpec animaTextEncoder() {
    ComponentSpec qwen =
        qwen3Component("qwen3_06b", {"Qwen3 0.6B encoder",
                                     "circlestone-labs/Anima/split_files/text_encoders/qwen_3_06b_base.safetensors",
                                     {"qwen_3_06b_base"},
                                     "qwen3"});
    qwen.classes.insert(qwen.classes.begin(), "Qwen3Model");
    qwen.prefixes.insert(qwen.prefixes.begin(), "cond_stage_model.qwen3_06b.transformer.");
    qwen.tokenizer.value().hubId = "Qwen/Qwen3-0.6B/tokenizer.json";
    qwen.adapterNames.peftUsesStoredNames = true;
    qwen.storedName = withoutHeadPrefix;
    return qwen;
}

void finishAnima(Pipeline& pipeline) {
    completeFlowIndex(pipeline);
    settleDistillation(pipeline, {}, CosmosConfig(transformerConfig(pipeline)).width());
    pipeline.index = pipeline.index.with({{"_blocks_class_name", "AnimaAutoBlocks"}});
}

} // namespace

FamilySpec animaSpec() {
    const Licence licence{
        "circlestone-labs-non-commercial-license", "CircleStone, non-commercial",
        "It forbids commercial use of the model, and of what is trained from it, but not of their images. "
        "NVIDIA's Open Model License applies too."};
    return {
        .id = "anima",
        .title = "Anima",
        .pipelineClasses = {"AnimaModularPipeline"},
        .indexExtras = flowIndexExtras,
        .isModularOnly = true,
        .scheduler = R"({"_class_name": "FlowMatchEulerDiscreteScheduler", "shift": 3.0})",
        .components = {animaTransformer(), animaVae(), animaTextEncoder(), animaTextAdapter()},
        .preset = "anima",
        .recipeKeys = {"model.text_tokens", "model.distilled"},
        .catalogue = {{"circlestone-labs/Anima-Base-v1.0-Diffusers", "Anima",
                       "Small, for anime and illustration. It reads booru tags and sentences. 1024 px.", licence.hubId,
                       5'640 * CatalogueModel::megabyte, 6 * CatalogueModel::gibibyte}},
        .licence = licence,
        .splitFilePattern = "anima(?!l|te|tion|gine)",
        .detect =
            [](const TensorFile& file) {
                return hasTensor(file, animaTransformer(), "x_embedder.proj.1.weight") ||
                       hasTensor(file, animaTransformer(), "patch_embed.proj.weight");
            },
        .finishPipeline = finishAnima,
        .exportNames = [](const Pipeline&, Prediction) -> ExportNames {
            return {"anima", "anima", "networks.lora_anima"};
        },
        .open = openFamily<Anima>,
    };
}

} // namespace burnish
