#include "compute/host_to_device.h"
#include "compute/image_tensor.h"
#include "core/text.h"
#include "families/components/qwen.h"
#include "families/qwen_image21/qwen_image21_transformer.h"
#include "families/qwen_image21/qwen_image21_vae.h"
#include "families/table.h"
#include "models/distillation.h"
#include "models/files/diffusers_folder.h"
#include "models/files/name_table.h"
#include "models/files/original_names.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

constexpr const char* sigmasKey = "sample_sigmas"; // In Turbo's model_index.json.
constexpr const char* qwenImage21System = "<|im_start|>system\nComprehend and analyze the provided prompt.<|im_end|>\n";

bool hasOwnSigmas(const Pipeline& pipeline) {
    return pipeline.index.values().contains(sigmasKey) && !pipeline.index.isNull(sigmasKey);
}

FlowSchedule::Sampling qwenImage21Sampling(const Pipeline& pipeline) {
    if (!hasOwnSigmas(pipeline))
        return {};
    const std::vector<double> sigmas = pipeline.index.numbers(sigmasKey);
    if (sigmas.front() > 1 || sigmas.back() <= 0 ||
        std::ranges::adjacent_find(sigmas, std::less_equal()) != sigmas.end())
        throw pipeline.index.unsupported(sigmasKey, "numbers that fall from 1 towards 0");
    return {.sigmas = sigmas};
}

// It reads the last layer's states, before the final norm.
Qwen3EncoderConfig qwenImage21EncoderConfig(const Pipeline& pipeline) {
    const ConfigFile& file = pipeline.parts.at(textEncoderName).config;
    Qwen3EncoderConfig config(file);
    config.vision = file.section("vision_config");
    return config;
}

class QwenImage21 final : public QwenFlowFamily {
public:
    QwenImage21(Pipeline files, const ModelSettings& settings, at::Device device)
        : QwenFlowFamily(std::move(files), settings, device, {.packsPatches = false, .sampling = qwenImage21Sampling},
                         qwenImage21EncoderConfig,
                         {qwenImage21System, qwenUserTurn, qwenAssistantTurn, /*keepsEnd=*/true}),
          m_transformer(transformerName, pipeline(), QwenImage21Config(transformerConfig(pipeline()))) {
        add(m_transformer);
        const QwenImage21Config& config = m_transformer.config();
        finish({.width = config.width(),
                .tokenChannels = config.channels,
                .preset =
                    pipeline().settings.distilled.value_or(false) ? "qwen-image-2.1-turbo" : pipeline().family->preset,
                .sizeMultiple = visionPixelsPerToken(qwenConfig().vision.value()),
                .tokensPerChunk = 1,
                .maxTokens = 4096,
                .maxReferences = 10,
                .textReadsReferences = true,
                .needsTrainingAdapter = true});
        requireTextWidth(config.textWidth);
    }

    int64_t countTokens(const std::string& text) const override { return QwenFlowFamily::countTokens(orSpace(text)); }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        std::vector<std::string> filled;
        std::ranges::transform(texts, std::back_inserter(filled), orSpace);
        return {{"text", encodeWithQwen(filled, paddedLength(filled)).states}};
    }

private:
    static std::string orSpace(const std::string& text) { return text.empty() ? " " : text; }

    // The vision tower's own states are dropped, since the VAE's latents take their places.
    Conditioning encodeWithReferences(const Prompt& prompt) const override {
        Tensors texts;
        Tensors images;
        const auto addText = [&](const Shape& ids) { texts.push_back(upload(at::tensor(ids).unsqueeze(0), device())); };
        const BpeTokenizer& plain = tokenizer().withoutTemplate();
        for (const Image& reference : prompt.references) {
            addText(plain.tokenize(concat(images.empty() ? concat(qwenImage21System, qwenUserTurn) : "<|vision_end|> ",
                                          "<image", images.size() + 1, "><|vision_start|>")));
            images.push_back(upload(toPixels(reference).unsqueeze(0), device()));
        }
        Shape ids = plain.tokenize("<|vision_end|>" + orSpace(prompt.text));
        ids.resize(std::min(std::ssize(ids), info().maxTokens));
        std::ranges::copy(plain.tokenize(qwenAssistantTurn), std::back_inserter(ids));
        addText(ids);

        Tensors states = qwen().readWithImages(texts, images);
        states.front() = states.front().slice(1, tokenizer().droppedTokens());
        Conditioning conditioning;
        for (size_t index = 0; index < states.size(); ++index)
            conditioning[index < images.size() ? textBeforeKey(index) : "text"] = toAutocastType(states[index]).clone();
        return conditioning;
    }

    at::Tensor forward(const FlowInputs& inputs) const override { return m_transformer.network()(inputs); }

    NetworkComponent<QwenImage21Transformer, QwenImage21Config> m_transformer;
};

// ComfyUI's files have diffusers' names, but for one fused layer.
std::vector<FusedLayer> qwenImage21Layers(int64_t blocks, int64_t hiddenWidth) {
    std::vector<FusedLayer> layers;
    addBlocks(layers, "transformer_blocks", "transformer_blocks", blocks,
              {{"img_mlp.gate_up", {"img_mlp.gate_layer", "img_mlp.proj"}}}, Shape(2, hiddenWidth));
    return layers;
}

std::vector<FusedLayer> qwenImage21LayersOf(const ConfigFile& file) {
    const QwenImage21Config config(file);
    return qwenImage21Layers(config.blocks, config.hiddenWidth);
}

LazyTensors qwenImage21FromOriginal(const LazyTensors& stored, const ConfigFile* /*config*/) {
    const auto fused = stored.find("transformer_blocks.0.img_mlp.gate_up.weight");
    if (fused == stored.end() || fused->second.shape.empty())
        return stored;
    return fromOriginalNames(stored,
                             qwenImage21Layers(countModules(stored, "transformer_blocks"), fused->second.shape[0] / 2));
}

InferredConfig inferQwenImage21(const WeightFiles& weights) {
    const Shape input = shapeOf(weights, "img_in");
    const int64_t headDim = shapeOf(weights, "transformer_blocks.0.attn.norm_q", 1)[0];
    const int64_t spatial = headDim * 7 / 32 * 2;
    return {{{"_class_name", "QwenImage21Transformer2DModel"},
             {"in_channels", input[1]},
             {"out_channels", input[1]},
             {"num_layers", countModules(weights.tensors, "transformer_blocks")},
             {"attention_head_dim", headDim},
             {"num_attention_heads", input[0] / headDim},
             {"context_in_dim", shapeOf(weights, "txt_in.in_layer")[1]},
             {"mlp_ratio", shapeOf(weights, "transformer_blocks.0.img_mlp.out")[1] / input[0]}},
            {{"axes_dims_rope", Shape{headDim - 2 * spatial, spatial, spatial}}}};
}

ComponentSpec qwenImage21Transformer() {
    return {
        .name = transformerName,
        .classes = {"QwenImage21Transformer2DModel"},
        .prefixes = {"model.diffusion_model."},
        .markers = {"txt_in.text_norm", "modulation"},
        .published = {"transformer of Qwen-Image 2.1",
                      "Comfy-Org/Qwen-Image-2.1/diffusion_models/qwen_image_2.1_bf16.safetensors"},
        // Under `diffusion_model.`, ComfyUI would pass over the two halves of the fused layer.
        .adapterNames = {.layout = AdapterLayout::DiffusersNames,
                         .prefix = "transformer.",
                         .fusedLayers = qwenImage21LayersOf},
        .toDiffusers = qwenImage21FromOriginal,
        .toOriginal = [](const LazyTensors& tensors,
                         const ConfigFile& config) { return toOriginalNames(tensors, qwenImage21LayersOf(config)); },
        .inferConfig = inferQwenImage21,
    };
}

ComponentSpec qwenImage21TextEncoder() {
    ComponentSpec qwen = qwen3VlComponent(
        "qwen3vl_8b", {"Qwen3-VL 8B encoder",
                       "Comfy-Org/Qwen-Image-2.1/text_encoders/qwen3vl_8b_int8_convrot.safetensors",
                       {"qwen3vl_8b_bf16", "qwen3vl_8b_int8_convrot", "qwen3vl_8b_fp8_scaled", "qwen3vl_8b"},
                       "qwen3_vl"});
    qwen.tokenizer.value().folder = "processor";
    qwen.markers.emplace_back("model.visual");
    qwen.inferConfig = [](const WeightFiles& weights) -> InferredConfig { return {inferWholeQwen3Vl(weights)}; };
    return qwen;
}

// Turbo differs in its sigmas, and in a scheduler that leaves them as they are. Only a folder comes with those.
void finishQwenImage21(Pipeline& pipeline) {
    completeFlowIndex(pipeline);
    TurboNames names{.baseStems = {"qwenimage21"}};
    if (isFile(pipeline.source) || !pipeline.settings.transformer.empty())
        names.kinds = "Qwen-Image 2.1 or its Turbo";
    if (hasOwnSigmas(pipeline))
        pipeline.index = pipeline.index.with({{names.indexKey, true}});
    settleDistillation(pipeline, names, QwenImage21Config(transformerConfig(pipeline)).width());
    const bool isTurbo = pipeline.settings.distilled.value_or(false);
    if (isTurbo == hasOwnSigmas(pipeline))
        return;
    const nlohmann::json turboSigmas{1.0, 0.978453, 0.95418, 0.926626, 0.89508, 0.845148, 0.704534, 0.414568};
    pipeline.index = pipeline.index.with({{sigmasKey, isTurbo ? turboSigmas : nlohmann::json()}});
    pipeline.scheduler = publishedScheduler(*pipeline.family, pipeline.source);
    if (isTurbo)
        pipeline.scheduler = pipeline.scheduler.with({{"use_dynamic_shifting", false}, {"shift_terminal", nullptr}});
}

} // namespace

FamilySpec qwenImage21Spec() {
    const Licence licence{
        "qwen-research", "Qwen Research, non-commercial",
        "It forbids commercial use of the model, and of what is trained from it. A LoRA that you share must "
        "say \"Built with Qwen\"."};
    return {
        .id = "qwen-image-2.1",
        .title = "Qwen-Image 2.1",
        .editingTitle = "Qwen-Image 2.1",
        .pipelineClasses = {"QwenImage21Pipeline", "QwenImage21ModularPipeline", "QwenImage21TurboModularPipeline"},
        .indexExtras = flowIndexExtras,
        .scheduler =
            R"({"_class_name": "FlowMatchEulerDiscreteScheduler", "use_dynamic_shifting": true, "shift_terminal": 0.02,
                         "base_shift": 0.5, "max_shift": 0.9, "base_image_seq_len": 256, "max_image_seq_len": 8192})",
        .components = {qwenImage21Transformer(), qwenImage21Vae(), qwenImage21TextEncoder()},
        .preset = "qwen-image-2.1",
        .recipeKeys = {"model.text_tokens", "model.distilled"},
        .catalogue = {{"Qwen/Qwen-Image-2.1", "Qwen-Image 2.1",
                       "Generates and edits, with lettering and transparency. A frozen adapter keeps its training "
                       "steady. It trains at 704 px.",
                       licence.hubId, 33'130 * CatalogueModel::megabyte, 10 * CatalogueModel::gibibyte},
                      {"Qwen/Qwen-Image-2.1-Turbo", "Qwen-Image 2.1 Turbo",
                       "Generates and edits in eight steps. A frozen adapter keeps training from undoing that. It "
                       "trains at 704 px.",
                       licence.hubId, 33'130 * CatalogueModel::megabyte, 10 * CatalogueModel::gibibyte}},
        .licence = licence,
        .splitFilePattern = "qwenimage21",
        .detect =
            [](const TensorFile& file) { return hasTensor(file, qwenImage21Transformer(), "txt_in.text_norm.weight"); },
        .finishPipeline = finishQwenImage21,
        .exportNames = [](const Pipeline&, Prediction) -> ExportNames {
            return {"Qwen-Image-2.1", "qwen_image_21", "networks.lora_qwen_image_21"};
        },
        .open = openFamily<QwenImage21>,
    };
}

} // namespace burnish
