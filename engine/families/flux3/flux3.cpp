#include "core/text.h"
#include "families/components/flux_vae.h"
#include "families/components/qwen.h"
#include "families/flux3/flux3_transformer.h"
#include "families/table.h"
#include "models/files/name_table.h"
#include "models/files/original_names.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

// It reads the hidden states after layers 4, 8 and so on up to 32. Shallower test models use a smaller stride.
Qwen3EncoderConfig flux3QwenConfig(const Pipeline& pipeline) {
    constexpr int64_t states = 8;
    Qwen3EncoderConfig config = readQwenConfig(pipeline, 4 * states);
    const int64_t stride = std::min<int64_t>(4, (config.layers - 1) / states);
    if (stride == 0)
        throw pipeline.parts.at(textEncoderName).config.unsupported("num_hidden_layers", "9 or more");
    config.outputLayers.clear();
    for (int64_t state = 1; state <= states; ++state)
        config.outputLayers.push_back(state * stride);
    config.paddingPosition = 1; // The transformer attends to the padding's states.
    return config;
}

class Flux3Klein final : public QwenFlowFamily {
public:
    Flux3Klein(Pipeline files, const ModelSettings& settings, at::Device device)
        : QwenFlowFamily(std::move(files), settings, device, {.packsPatches = false}, flux3QwenConfig,
                         PromptTemplate::chat()),
          m_transformer(transformerName, pipeline(), Flux3Config(transformerConfig(pipeline()))) {
        add(m_transformer);
        const Flux3Config& config = m_transformer.config();
        finish({.width = config.width(),
                .tokenChannels = config.channels,
                .preset = config.isFlowMap ? "flux3-distilled" : pipeline().family->preset,
                .tokensPerChunk = 80,
                .maxTokens = 4096,
                .maxReferences = 10,
                .needsTrainingAdapter = config.isFlowMap,
                .usesCfg = !config.isFlowMap});
        requireTextWidth(config.textWidth);
    }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        return {{"text", encodeWithQwen(texts, paddedLength(texts)).states}};
    }

    Conditioning encodeStep(const SamplingStep& step) const override {
        return {{targetTimesKey,
                 at::full({1}, step.to.noise * schedule().timeSpan(), at::device(device()).dtype(at::kFloat))}};
    }

private:
    at::Tensor forward(const FlowInputs& inputs) const override { return m_transformer.network()(inputs); }

    NetworkComponent<Flux3Transformer, Flux3Config> m_transformer;
};

// Black Forest Labs keeps q, k and v apart. Some of ComfyUI's files fuse them.
std::vector<FusedLayer> flux3Layers(int64_t width, int64_t modeBlocks, int64_t jointBlocks) {
    std::vector<FusedLayer> layers{{"txt_in", {"context_embedder"}},
                                   {"time_in.in_layer", {"timestep_embedder.linear_1"}},
                                   {"time_in.out_layer", {"timestep_embedder.linear_2"}},
                                   {"ref_time_in.in_layer", {"target_timestep_embedder.linear_1"}},
                                   {"ref_time_in.out_layer", {"target_timestep_embedder.linear_2"}},
                                   {"final_layer.image.adaLN_modulation.1", {"norm_out.linear"}, true},
                                   {"final_layer.image.linear", {"proj_out"}}};
    for (const char* mode : {"image", "image_cond", "txt"})
        for (const char* list : {"early_stream_modulations.", "single_stream_modulations."})
            layers.push_back({concat(list, mode, ".lin"), {concat(list, mode, ".linear")}});
    const std::vector<FusedLayer> block{{"q_proj", {"attn.to_q"}},
                                        {"k_proj", {"attn.to_k"}},
                                        {"v_proj", {"attn.to_v"}},
                                        {"qkv", {"attn.to_q", "attn.to_k", "attn.to_v"}},
                                        {"norm.query_norm", {"attn.norm_q"}},
                                        {"norm.key_norm", {"attn.norm_k"}},
                                        {"attn_out", {"attn.to_out.0"}},
                                        {"mlp_in", {"ff.linear_in"}},
                                        {"mlp_out", {"ff.linear_out"}}};
    const Shape rows(3, width);
    for (const std::string mode : {"image", "image_cond"}) {
        layers.push_back({"emb_in." + mode, {"x_embedders." + mode}});
        addBlocks(layers, "content_mode_blocks." + mode, "mode_blocks." + mode, modeBlocks, block, rows);
    }
    addBlocks(layers, "txt_mode_blocks", "txt_mode_blocks", modeBlocks, block, rows);
    addBlocks(layers, "single_blocks", "single_transformer_blocks", jointBlocks, block, rows);
    return layers;
}

std::vector<FusedLayer> flux3LayersOf(const ConfigFile& file) {
    const Flux3Config config(file);
    return flux3Layers(config.width(), config.modeBlocks, config.jointBlocks);
}

LazyTensors flux3FromOriginal(const LazyTensors& tensors, const ConfigFile* /*config*/) {
    const auto first = tensors.find("txt_in.weight");
    if (first == tensors.end() || first->second.shape.empty())
        return tensors;
    return fromOriginalNames(tensors, flux3Layers(first->second.shape[0], countModules(tensors, "txt_mode_blocks"),
                                                  countModules(tensors, "single_blocks")));
}

InferredConfig inferFlux3(const WeightFiles& weights) {
    const Shape input = shapeOf(weights, "x_embedders.image");
    const int64_t headDim = shapeOf(weights, "txt_mode_blocks.0.attn.norm_q", 1)[0];
    const int64_t hiddenWidth = shapeOf(weights, "txt_mode_blocks.0.ff.linear_out")[1];
    return {{{"_class_name", "Flux3Transformer2DModel"},
             {"in_channels", input[1]},
             {"cond_in_channels", input[1]},
             {"num_layers", countModules(weights.tensors, "txt_mode_blocks")},
             {"num_single_layers", countModules(weights.tensors, "single_transformer_blocks")},
             {"attention_head_dim", headDim},
             {"num_attention_heads", input[0] / headDim},
             {"joint_attention_dim", shapeOf(weights, "context_embedder")[1]},
             {"timestep_channels", shapeOf(weights, "timestep_embedder.linear_1")[1]},
             {"mlp_ratio", static_cast<double>(hiddenWidth) / static_cast<double>(input[0])},
             {"flow_map", hasModule(weights.tensors, "target_timestep_embedder")}},
            {{"axes_dims_rope", Shape(4, headDim / 4)}}};
}

ComponentSpec flux3Transformer() {
    return {
        .name = transformerName,
        .classes = {"Flux3Transformer2DModel"},
        .prefixes = {"model.diffusion_model."},
        .markers = {"x_embedders.image", "early_stream_modulations"},
        .published =
            {"transformer of FLUX.3 klein",
             "black-forest-labs/flux-3-image-klein-comfy/diffusion_models/flux3-image-klein-base-bf16.safetensors"},
        .adapterNames = {.layout = AdapterLayout::OriginalNames, .fusedLayers = flux3LayersOf},
        .toDiffusers = flux3FromOriginal,
        .toOriginal = [](const LazyTensors& tensors,
                         const ConfigFile& config) { return toOriginalNames(tensors, flux3LayersOf(config)); },
        .inferConfig = inferFlux3,
    };
}

void finishFlux3(Pipeline& pipeline) {
    completeFlowIndex(pipeline);
    const char* kind = pipeline.denoiserConfig().flag("flow_map", false) ? "Flux3Distilled" : "Flux3";
    pipeline.index = pipeline.index.with(
        {{"_class_name", concat(kind, "ModularPipeline")}, {"_blocks_class_name", concat(kind, "AutoBlocks")}});
}

} // namespace

FamilySpec flux3Spec() {
    return {
        .id = "flux3",
        .title = "FLUX.3 klein",
        .editingTitle = "FLUX.3 klein",
        .pipelineClasses = {"Flux3ModularPipeline", "Flux3DistilledModularPipeline"},
        .indexExtras = flowIndexExtras,
        .isModularOnly = true,
        .scheduler = R"({"_class_name": "FlowMatchEulerDiscreteScheduler", "shift": 6.93})",
        .components = {flux3Transformer(), flux2Vae(), qwen3VlOf4B()},
        .preset = "flux3",
        .recipeKeys = {"model.text_tokens"},
        .catalogue = {{"black-forest-labs/flux-3-image-klein-base", "FLUX.3 klein base",
                       "Generates and edits, and is made to be fine-tuned. It needs a Hugging Face token. 1024 px.",
                       "flux-kommunity-license", 20'430 * CatalogueModel::megabyte, 10 * CatalogueModel::gibibyte},
                      {"black-forest-labs/flux-3-image-klein", "FLUX.3 klein",
                       "Distilled to 16 steps. A frozen adapter keeps training from undoing that. It needs a Hugging "
                       "Face token. 1024 px.",
                       "flux-kommunity-license", 20'450 * CatalogueModel::megabyte, 10 * CatalogueModel::gibibyte}},
        .licence = {"flux-kommunity-license", "Kommunity, limited commercial use",
                    "It forbids commercial use above a limit on revenue. Read it before you sell a fine-tune."},
        .splitFilePattern = "flux",
        .detect =
            [](const TensorFile& file) {
                return hasTensor(file, flux3Transformer(), "emb_in.image.weight") ||
                       hasTensor(file, flux3Transformer(), "x_embedders.image.weight");
            },
        .finishPipeline = finishFlux3,
        .exportNames = [](const Pipeline&, Prediction) -> ExportNames {
            return {"flux-3-image-klein", "flux_3_klein"};
        },
        .open = openFamily<Flux3Klein>,
    };
}

} // namespace burnish
