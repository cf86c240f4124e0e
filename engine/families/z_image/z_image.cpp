#include "compute/host_to_device.h"
#include "families/components/flux_vae.h"
#include "families/components/qwen.h"
#include "families/table.h"
#include "families/z_image/z_image_transformer.h"
#include "models/distillation.h"
#include "models/files/name_table.h"
#include "models/files/original_names.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

// It reads the hidden state before the last layer's.
Qwen3EncoderConfig zImageQwenConfig(const Pipeline& pipeline) {
    Qwen3EncoderConfig config = readQwenConfig(pipeline, 35);
    if (config.layers < 2)
        throw pipeline.parts.at(textEncoderName).config.unsupported("num_hidden_layers", "2 or more");
    config.outputLayers = {config.layers - 1};
    return config;
}

class ZImage final : public QwenFlowFamily {
public:
    ZImage(Pipeline files, const ModelSettings& settings, at::Device device)
        : QwenFlowFamily(std::move(files), settings, device, {}, zImageQwenConfig, PromptTemplate::chat()),
          m_transformer(transformerName, pipeline(), ZImageConfig(transformerConfig(pipeline()))) {
        add(m_transformer);
        const ZImageConfig& config = m_transformer.config();
        const bool isTurbo = pipeline().settings.distilled.value_or(false);
        finish({.width = config.width,
                .tokenChannels = config.channels,
                .preset = isTurbo ? "z-image-turbo" : pipeline().family->preset,
                .miniaturePreset = pipeline().family->preset,
                .tokensPerChunk = ZImageConfig::tokenMultiple,
                .needsTrainingAdapter = isTurbo});
        requireTextWidth(config.textWidth);
    }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        const int64_t length = ZImageConfig::filled(paddedLength(texts));
        const auto [states, lengths] = encodeWithQwen(texts, length);
        const at::Tensor mask = at::arange(length).lt(lengths.unsqueeze(1)).unsqueeze(2).to(at::kFloat);
        return {{"text", states}, {"text_mask", upload(mask, device())}};
    }

private:
    at::Tensor forward(const FlowInputs& inputs) const override { return m_transformer.network()(inputs); }

    NetworkComponent<ZImageTransformer, ZImageConfig> m_transformer;
};

// Those whose names differ in ComfyUI's files.
std::vector<FusedLayer> zImageLayers(int64_t width, int64_t blocks, int64_t refinerBlocks) {
    std::vector<FusedLayer> layers{{"x_embedder", {"all_x_embedder.2-1"}},
                                   {"final_layer.linear", {"all_final_layer.2-1.linear"}},
                                   {"final_layer.adaLN_modulation.1", {"all_final_layer.2-1.adaLN_modulation.1"}}};
    const std::vector<FusedLayer> block{{"attention.qkv", {"attention.to_q", "attention.to_k", "attention.to_v"}},
                                        {"attention.q_norm", {"attention.norm_q"}},
                                        {"attention.k_norm", {"attention.norm_k"}},
                                        {"attention.out", {"attention.to_out.0"}}};
    for (const auto& [list, count] :
         {std::pair{"layers", blocks}, {"noise_refiner", refinerBlocks}, {"context_refiner", refinerBlocks}})
        addBlocks(layers, list, list, count, block, Shape(3, width));
    return layers;
}

std::vector<FusedLayer> zImageLayersOf(const ConfigFile& file) {
    const ZImageConfig config(file);
    return zImageLayers(config.width, config.blocks, config.refinerBlocks);
}

LazyTensors zImageFromOriginal(const LazyTensors& stored, const ConfigFile* /*config*/) {
    if (!stored.contains("x_pad_token"))
        return stored;
    return fromOriginalNames(stored, zImageLayers(stored.at("x_pad_token").values(), countModules(stored, "layers"),
                                                  countModules(stored, "noise_refiner")));
}

InferredConfig inferZImage(const WeightFiles& weights) {
    const Shape input = shapeOf(weights, "all_x_embedder.2-1");
    const int64_t headDim = shapeOf(weights, "layers.0.attention.norm_q", 1)[0];
    const int64_t spatial = headDim * 3 / 16 * 2;
    return {{{"_class_name", "ZImageTransformer2DModel"},
             {"in_channels", input[1] / 4},
             {"dim", input[0]},
             {"n_layers", countModules(weights.tensors, "layers")},
             {"n_refiner_layers", countModules(weights.tensors, "noise_refiner")},
             {"n_heads", input[0] / headDim},
             {"n_kv_heads", input[0] / headDim},
             {"cap_feat_dim", shapeOf(weights, "cap_embedder.1")[1]}},
            {{"axes_dims", Shape{headDim - 2 * spatial, spatial, spatial}}, {"axes_lens", Shape{1536, 512, 512}}}};
}

ComponentSpec zImageTransformer() {
    return {
        .name = transformerName,
        .classes = {"ZImageTransformer2DModel"},
        .prefixes = {"model.diffusion_model."},
        .markers = {"all_x_embedder", "noise_refiner", "context_refiner"},
        .published = {"transformer of Z-Image",
                      "Comfy-Org/z_image/split_files/diffusion_models/z_image_bf16.safetensors"},
        .adapterNames = {.layout = AdapterLayout::DiffusersNames, .fusedLayers = zImageLayersOf},
        .toDiffusers = zImageFromOriginal,
        .toOriginal = [](const LazyTensors& tensors,
                         const ConfigFile& config) { return toOriginalNames(tensors, zImageLayersOf(config)); },
        .inferConfig = inferZImage,
    };
}

void finishZImage(Pipeline& pipeline) {
    completeFlowIndex(pipeline);
    settleDistillation(pipeline, {.baseStems = {"zimage"}, .kinds = "Z-Image or Z-Image Turbo"},
                       ZImageConfig(transformerConfig(pipeline)).width);
}

} // namespace

FamilySpec zImageSpec() {
    return {
        .id = "z-image",
        .title = "Z-Image",
        .pipelineClasses = {"ZImagePipeline", "ZImageModularPipeline"},
        .indexExtras = flowIndexExtras,
        .scheduler = R"({"_class_name": "FlowMatchEulerDiscreteScheduler", "shift": 3.0})",
        .components = {zImageTransformer(), flux1Vae(), qwen3Of4B()},
        .preset = "z-image",
        .recipeKeys = {"model.text_tokens", "model.distilled"},
        .catalogue = {{"Tongyi-MAI/Z-Image", "Z-Image", "Realistic, and made to be fine-tuned. 1024 px.", "apache-2.0",
                       20'540 * CatalogueModel::megabyte, 10 * CatalogueModel::gibibyte},
                      {"Tongyi-MAI/Z-Image-Turbo", "Z-Image Turbo",
                       "Generates in eight steps. A frozen adapter keeps training from undoing that. 1024 px.",
                       "apache-2.0", 32'850 * CatalogueModel::megabyte, 10 * CatalogueModel::gibibyte}},
        .splitFilePattern = "zimage",
        .detect = [](const TensorFile& file) { return hasTensor(file, zImageTransformer(), "cap_pad_token"); },
        .finishPipeline = finishZImage,
        .exportNames = [](const Pipeline&, Prediction) -> ExportNames {
            return {"Z-Image", "z_image", "networks.lora_zimage"};
        },
        .open = openFamily<ZImage>,
    };
}

} // namespace burnish
