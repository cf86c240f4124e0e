#include "core/text.h"
#include "families/components/qwen.h"
#include "families/components/wan_vae.h"
#include "families/krea2/krea2_transformer.h"
#include "families/table.h"
#include "models/distillation.h"
#include "models/files/name_table.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

Qwen3EncoderConfig krea2QwenConfig(const Pipeline& pipeline) {
    constexpr const char* key = "text_encoder_select_layers";
    const bool isNamed = pipeline.index.values().contains(key) && !pipeline.index.isNull(key);
    const Shape layers = isNamed ? pipeline.index.counts(key) : Shape{2, 5, 8, 11, 14, 17, 20, 23, 26, 29, 32, 35};
    if (std::ranges::adjacent_find(layers, std::greater_equal()) != layers.end())
        throw pipeline.index.unsupported(key, "rising numbers");
    Qwen3EncoderConfig config = readQwenConfig(pipeline, layers.back());
    if (config.layers <= layers.back())
        throw componentMismatch(pipeline, textEncoderName,
                                concat("it has ", config.layers, " layers, and this model needs ", layers.back() + 1));
    config.outputLayers = layers;
    return config;
}

// Qwen-Image's.
PromptTemplate krea2Template() {
    return {.dropped =
                concat("<|im_start|>system\nDescribe the image by detailing the color, shape, size, texture, quantity, "
                       "text, spatial relationships of the objects and background:<|im_end|>\n",
                       qwenUserTurn),
            .after = qwenAssistantTurn,
            .keepsEnd = true};
}

// Turbo's shift does not follow the image's size.
FlowSchedule::Sampling krea2Sampling(const Pipeline& pipeline) {
    if (!pipeline.settings.distilled.value_or(false))
        return {};
    return {.shiftFor = [](double /*tokens*/, int64_t /*steps*/) { return std::exp(1.15); }};
}

class Krea2 final : public QwenFlowFamily {
public:
    Krea2(Pipeline files, const ModelSettings& settings, at::Device device)
        : QwenFlowFamily(std::move(files), settings, device, {.sampling = krea2Sampling}, krea2QwenConfig,
                         krea2Template()),
          m_transformer(transformerName, pipeline(), Krea2Config(transformerConfig(pipeline()))) {
        add(m_transformer);
        pipeline().index.requireDefaults(R"({"patch_size": 2})");
        const Krea2Config& config = m_transformer.config();
        const bool isTurbo = pipeline().settings.distilled.value_or(false);
        finish({.width = config.block.width,
                .tokenChannels = config.channels,
                .preset = isTurbo ? "krea2-turbo" : pipeline().family->preset,
                .tokensPerChunk = 1,
                .needsTrainingAdapter = isTurbo});
        requireTextWidth(config.textStates * config.textBlock.width);
    }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        return {{"text", encodeWithQwen(texts, paddedLength(texts)).states}};
    }

private:
    at::Tensor forward(const FlowInputs& inputs) const override { return m_transformer.network()(inputs); }

    NetworkComponent<Krea2Transformer, Krea2Config> m_transformer;
};

NameTable krea2Names(int64_t blocks, int64_t layerwiseBlocks, int64_t refinerBlocks) {
    NameTable table;
    table.add("img_in", "first");
    table.add("time_embed", "tmlp", {{"linear_1", "0"}, {"linear_2", "2"}});
    table.add("time_mod_proj", "tproj.1");
    table.add("txt_in", "txtmlp", {{"norm", "0"}, {"linear_1", "1"}, {"linear_2", "3"}});
    table.add("text_fusion", "txtfusion");
    table.add("final_layer.linear", "last.linear");
    table.add("final_layer.norm", "last.norm");
    table.add("final_layer.scale_shift_table", "last.modulation.lin");
    for (const auto& [diffusersList, originalList, count] :
         {std::tuple{"transformer_blocks.", "blocks.", blocks},
          {"text_fusion.layerwise_blocks.", "txtfusion.layerwise_blocks.", layerwiseBlocks},
          {"text_fusion.refiner_blocks.", "txtfusion.refiner_blocks.", refinerBlocks}})
        for (int64_t index = 0; index < count; ++index)
            table.add(concat(diffusersList, index), concat(originalList, index),
                      {{"attn.to_q", "attn.wq"},
                       {"attn.to_k", "attn.wk"},
                       {"attn.to_v", "attn.wv"},
                       {"attn.to_gate", "attn.gate"},
                       {"attn.to_out.0", "attn.wo"},
                       {"attn.norm_q", "attn.qknorm.qnorm"},
                       {"attn.norm_k", "attn.qknorm.knorm"},
                       {"ff", "mlp"},
                       {"norm1", "prenorm"},
                       {"norm2", "postnorm"},
                       {"scale_shift_table", "mod.lin"}});
    return table;
}

NameTable krea2NamesOf(const ConfigFile& file) {
    const Krea2Config config(file);
    return krea2Names(config.blocks, config.layerwiseBlocks, config.refinerBlocks);
}

// The original code calls a norm's weight `scale`, and keeps a block's six modulation vectors flat.
LazyTensors krea2FromOriginal(const LazyTensors& stored, const ConfigFile* config) {
    const NameTable names = config != nullptr ? krea2NamesOf(*config)
                                              : krea2Names(countModules(stored, "blocks"),
                                                           countModules(stored, "txtfusion.layerwise_blocks"),
                                                           countModules(stored, "txtfusion.refiner_blocks"));
    LazyTensors tensors;
    for (const auto& [name, tensor] : names.toDiffusers(stored)) {
        if (const int64_t rows = name.starts_with("final_layer.") ? 2 : 6; name.ends_with(".scale_shift_table"))
            tensors[name] = tensor.reshaped({rows, tensor.values() / rows});
        else
            tensors[name.ends_with(".scale") ? name.substr(0, name.rfind('.')) + ".weight" : name] = tensor;
    }
    return tensors;
}

LazyTensors krea2ToOriginal(const LazyTensors& own, const ConfigFile& config) {
    LazyTensors tensors;
    for (const auto& [name, tensor] : krea2NamesOf(config).toForeign(own)) {
        if (name.ends_with(".weight") && tensor.shape.size() == 1)
            tensors[name.substr(0, name.rfind('.')) + ".scale"] = tensor;
        else
            tensors[name] = name.ends_with(".mod.lin") ? tensor.reshaped({tensor.values()}) : tensor;
    }
    return tensors;
}

InferredConfig inferKrea2(const WeightFiles& weights) {
    const std::string textBlock = "text_fusion.refiner_blocks.0.";
    const int64_t headDim = shapeOf(weights, "transformer_blocks.0.attn.norm_q", 1)[0];
    const int64_t textHeadDim = shapeOf(weights, textBlock + "attn.norm_q", 1)[0];
    const int64_t spatial = headDim * 3 / 16 * 2;
    return {{{"_class_name", "Krea2Transformer2DModel"},
             {"in_channels", shapeOf(weights, "img_in")[1]},
             {"num_layers", countModules(weights.tensors, "transformer_blocks")},
             {"attention_head_dim", headDim},
             {"num_attention_heads", shapeOf(weights, "img_in")[0] / headDim},
             {"num_key_value_heads", shapeOf(weights, "transformer_blocks.0.attn.to_k")[0] / headDim},
             {"intermediate_size", shapeOf(weights, "transformer_blocks.0.ff.up")[0]},
             {"timestep_embed_dim", shapeOf(weights, "time_embed.linear_1")[1]},
             {"text_hidden_dim", shapeOf(weights, "txt_in.linear_1")[1]},
             {"num_text_layers", shapeOf(weights, "text_fusion.projector", 1).back()},
             {"text_num_attention_heads", shapeOf(weights, textBlock + "attn.to_q")[0] / textHeadDim},
             {"text_num_key_value_heads", shapeOf(weights, textBlock + "attn.to_k")[0] / textHeadDim},
             {"text_intermediate_size", shapeOf(weights, textBlock + "ff.up")[0]},
             {"num_layerwise_text_blocks", countModules(weights.tensors, "text_fusion.layerwise_blocks")},
             {"num_refiner_text_blocks", countModules(weights.tensors, "text_fusion.refiner_blocks")}},
            {{"axes_dims_rope", Shape{headDim - 2 * spatial, spatial, spatial}}}};
}

ComponentSpec krea2Transformer() {
    return {
        .name = transformerName,
        .classes = {"Krea2Transformer2DModel"},
        .prefixes = {"model.diffusion_model."},
        .markers = {"text_fusion.projector", "transformer_blocks"},
        .published = {"transformer of Krea 2", "Comfy-Org/Krea-2/diffusion_models/krea2_raw_bf16.safetensors"},
        .adapterNames = {.layout = AdapterLayout::OriginalNames, .originalNames = krea2NamesOf},
        .toDiffusers = krea2FromOriginal,
        .toOriginal = krea2ToOriginal,
        .inferConfig = inferKrea2,
    };
}

// FLUX.3's, but in a class without a head, and with a plain tokenizer.
ComponentSpec krea2TextEncoder() {
    ComponentSpec qwen = qwen3VlOf4B();
    qwen.classes.insert(qwen.classes.begin(), "Qwen3VLModel");
    qwen.tokenizer = qwen3Of4B().tokenizer;
    qwen.published.hubId = "Comfy-Org/Krea-2/text_encoders/qwen3vl_4b_bf16.safetensors";
    qwen.storedName = [](const std::string& path) { return withoutHeadPrefix(qwen3VlStoredName(path)); };
    return qwen;
}

void finishKrea2(Pipeline& pipeline) {
    completeFlowIndex(pipeline);
    settleDistillation(pipeline, {"is_distilled", {"krea2raw", "raw"}, "Krea 2 Raw or Krea 2 Turbo"},
                       Krea2Config(transformerConfig(pipeline)).block.width);
}

} // namespace

FamilySpec krea2Spec() {
    const Licence licence{
        "krea-2-community-license", "Krea 2, limited commercial use",
        "It forbids commercial use with a yearly revenue of $1 million or more, and offering the model "
        "without content filters."};
    return {
        .id = "krea2",
        .title = "Krea 2",
        .pipelineClasses = {"Krea2Pipeline", "Krea2ModularPipeline", "Krea2TurboModularPipeline"},
        .indexExtras = flowIndexExtras,
        .scheduler = R"({"_class_name": "FlowMatchEulerDiscreteScheduler", "use_dynamic_shifting": true,
                         "base_shift": 0.5, "max_shift": 1.15, "base_image_seq_len": 256, "max_image_seq_len": 6400})",
        .components = {krea2Transformer(), qwenImageVae(), krea2TextEncoder()},
        .preset = "krea2",
        .recipeKeys = {"model.text_tokens", "model.distilled"},
        .catalogue = {{"krea/Krea-2-Raw", "Krea 2 Raw",
                       "Wide in style, and made to be fine-tuned: its LoRAs also work on Turbo. It needs a Hugging "
                       "Face token. 1024 px.",
                       licence.hubId, 35'680 * CatalogueModel::megabyte, 12 * CatalogueModel::gibibyte},
                      {"krea/Krea-2-Turbo", "Krea 2 Turbo",
                       "Generates in eight steps. Prefer to train on Raw, whose LoRAs work here too. 1024 px.",
                       licence.hubId, 35'680 * CatalogueModel::megabyte, 12 * CatalogueModel::gibibyte}},
        .licence = licence,
        .splitFilePattern = "krea2",
        .detect =
            [](const TensorFile& file) {
                return hasTensor(file, krea2Transformer(), "txtfusion.projector.weight") ||
                       hasTensor(file, krea2Transformer(), "text_fusion.projector.weight");
            },
        .finishPipeline = finishKrea2,
        .exportNames = [](const Pipeline&, Prediction) -> ExportNames {
            return {"Krea-2", "krea2", "networks.lora_krea2"};
        },
        .open = openFamily<Krea2>,
    };
}

} // namespace burnish
