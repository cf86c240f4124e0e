#include "models/files/adapter_origin.h"

#include "core/glob.h"
#include "core/text.h"
#include "models/files/adapter_key.h"
#include "models/files/whole_differences.h"

namespace burnish {
namespace {

// A layer that only some models have.
struct OriginSign {
    std::vector<std::string> models;
    std::vector<std::string> endings; // Globs for the end of its canonicalKey.
    int64_t inputs = 0;               // 0 for any number.
    int64_t outputs = 0;

    bool isShownBy(const std::string& key, const PartShapes& parts) const {
        if (std::ranges::none_of(
                endings, [&](const std::string& ending) { return matchesGlob(concat("*_", ending, "_"), key); }))
            return false;
        if (inputs == 0 && outputs == 0)
            return true;
        const Shape shape = parts.contains(".weight") ? parts.at(".weight") : changeShapeOf(parts);
        return shape.size() > 1 && (inputs == 0 || inputs == shape[1]) && (outputs == 0 || outputs == shape[0]);
    }
};

// The first that a file shows decides, so a row may count on those above it.
const std::vector<OriginSign>& originSigns() {
    static const std::string unetKeys = "[0-9]_transformer_blocks_*_attn2_to_k";
    static const std::vector<std::string> fluxQueries{"img_attn_qkv", "add_q_proj"};
    static const std::vector<OriginSign> signs{
        {{"Stable Diffusion 3"}, {"joint_blocks_*"}},
        {{"Stable Diffusion 3"}, fluxQueries, 1536},
        {{"Stable Diffusion 3"}, fluxQueries, 2432},
        {{"sd1"}, {unetKeys}, 768},
        {{"sd2"}, {unetKeys}, 1024},
        {{"sdxl"}, {unetKeys}, 2048},
        {{"sdxl"}, {"te2_encoder_layers_*", "text_encoder_2_encoder_layers_*", "text_encoder_2_embeddings_*"}},
        {{"sd1", "sd2", "sdxl"}, {"[0-9]_transformer_blocks_*", "input_blocks_*"}},
        {{"FLUX.2 dev"}, fluxQueries, 6144},
        {{"HiDream"}, {"double_stream_blocks_*"}},
        {{"HunyuanVideo"}, {"individual_token_refiner_*", "double_blocks_*_img_mlp_fc1"}},
        {{"Wan"}, {"blocks_*_cross_attn_k", "blocks_*_ffn_net_2"}},
        {{"Lumina 2"}, {"attention_qkv"}, 2304},
        {{"the first Qwen-Image"}, {"img_mlp_net_2", "txt_mlp_net_2", "transformer_blocks_59_attn_add_q_proj"}},
        {{"qwen-image-2.1"}, {"img_mlp_gate_layer", "img_mlp_gate_up", "img_mlp_out"}},
        {{"krea2"}, {"attn_wq", "attn_to_gate", "mlp_gate", "ff_gate", "txtfusion_*", "text_fusion_*"}},
        {{"z-image"}, {"attention_to_q", "attention_qkv", "feed_forward_w1", "noise_refiner_*"}},
        {{"anima"}, {"blocks_*_attn_q_proj", "blocks_*_mlp_layer1", "llm_adapter_*"}},
        {{"anima"}, {"attn2_to_k"}, 1024, 2048},
        {{"flux3"}, {"mode_blocks_*", "single_blocks_*[0-9]_q_proj", "single_transformer_blocks_*_ff_linear_in"}},
        {{"flux2"}, {"to_qkv_mlp_proj", "ff_linear_in", "stream_modulation_*"}},
        {{"flux2"}, fluxQueries, 4096},
        {{"flux2"}, {"linear1"}, 3072, 27648},
        {{"flux1"}, {"linear1"}, 3072, 21504},
        {{"flux1"}, {"proj_mlp", "img_mod_lin", "blocks_*_modulation_lin", "norm1_context_linear"}},
        {{"flux1"}, {"double_blocks_18_*", "transformer_blocks_18_attn_add_q_proj"}},
        {{"flux1", "flux2"}, {"double_blocks_*", "single_blocks_*", "single_transformer_blocks_*", "add_q_proj"}},
        {{"sd1"}, {"lora_te_encoder_layers_*_q_proj", "token_embedding"}, 768},
        {{"sd2"}, {"lora_te_encoder_layers_*_q_proj", "token_embedding"}, 1024},
        {{"sdxl"}, {"token_embedding"}, 1280},
    };
    return signs;
}

// By canonicalKey. An embedding counts as the weight of its table.
std::map<std::string, PartShapes> shapesByLayer(const LazyTensors& tensors) {
    std::map<std::string, PartShapes> layers;
    for (const auto& [name, tensor] : tensors) {
        const auto [module, suffix] = isEmbeddingTensor(name) ? AdapterKey{layerOf(name), ".weight"} : splitKey(name);
        PartShapes& parts = layers[canonicalKey(module)];
        if (suffix == ".weight" || suffix == weightDifferenceSuffix)
            parts[".weight"] = tensor.shape;
        else if (isAdapterTensor(suffix))
            parts[suffix] = tensor.shape;
    }
    return layers;
}

} // namespace

AdapterOrigin::AdapterOrigin(const LazyTensors& tensors, const Metadata& metadata) {
    const std::map<std::string, PartShapes> layers = shapesByLayer(tensors);
    const auto shown = std::ranges::find_if(originSigns(), [&](const OriginSign& sign) {
        return std::ranges::any_of(layers, [&](const auto& each) { return sign.isShownBy(each.first, each.second); });
    });
    if (shown != originSigns().end())
        m_models = shown->models;
    for (const char* key : {"ss_base_model_version", "modelspec.architecture"})
        if (const auto stated = metadata.find(key); stated != metadata.end())
            m_architecture = stated->second;
}

bool AdapterOrigin::rulesOut(const FamilySpec& family) const {
    return !m_models.empty() && std::ranges::count(m_models, family.id) == 0;
}

std::string AdapterOrigin::statedArchitecture() const {
    return m_architecture.empty() ? "" : concat(" Its metadata calls it `", m_architecture, "`.");
}

std::string AdapterOrigin::describe(const FamilySpec& family) const {
    if (m_models.empty())
        return statedArchitecture();
    std::vector<std::string> titles;
    for (const std::string& model : m_models) {
        const auto ours = std::ranges::find(familySpecs(), model, &FamilySpec::id);
        titles.push_back(ours != familySpecs().end() ? ours->title : model + ", which Burnish does not train");
    }
    return concat(" It was made for ", rulesOut(family) ? "" : "another size or variant of ", join(titles, " or "),
                  ".");
}

} // namespace burnish
