#include "families/components/clip.h"

#include "core/text.h"
#include "models/files/name_table.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

constexpr std::array projections{"q_proj", "k_proj", "v_proj"};

// `in_proj` is q, k and v in one.
NameTable openClipNames() {
    constexpr int64_t maxLayers = 64;
    NameTable table;
    table.add("embeddings.token_embedding", "token_embedding");
    table.add("embeddings.position_embedding.weight", "positional_embedding");
    table.add("final_layer_norm", "ln_final");
    for (int64_t layer = 0; layer < maxLayers; ++layer)
        table.add(concat("encoder.layers.", layer), concat("transformer.resblocks.", layer),
                  {{"layer_norm1", "ln_1"},
                   {"layer_norm2", "ln_2"},
                   {"mlp.fc1", "mlp.c_fc"},
                   {"mlp.fc2", "mlp.c_proj"},
                   {"self_attn.out_proj", "attn.out_proj"},
                   {"self_attn.in_proj.weight", "attn.in_proj_weight"},
                   {"self_attn.in_proj.bias", "attn.in_proj_bias"}});
    return table;
}

std::string replaced(std::string name, std::string_view part, std::string_view other) {
    return name.replace(name.find(part), part.size(), other);
}

// Without the projection, and without the last layer that SD 2 stores but does not run.
LazyTensors clipFromSingleFile(const LazyTensors& stored, const ConfigFile* config) {
    constexpr int64_t sd2Layers = 23;
    LazyTensors text = withCurrentNames(textFromOpenClip(stored));
    text.erase("text_projection.weight");
    const int64_t layers = countModules(stored, "transformer.resblocks");
    if (config != nullptr || (layers > 1 && layers != sd2Layers)) {
        const std::string unused =
            concat("encoder.layers.", config != nullptr ? config->count("num_hidden_layers", 12) : layers - 1, ".");
        std::erase_if(text, [&](const auto& each) { return each.first.starts_with(unused); });
    }
    return text;
}

} // namespace

ComponentSpec clipComponent(std::string kohyaPrefix) {
    return {
        .name = textEncoderName,
        .role = Role::TextEncoder,
        .classes = {"CLIPTextModel"},
        .tokenizer = TokenizerSpec{.folder = "tokenizer", .className = "CLIPTokenizer"},
        .markers = {"embeddings"},
        .adapterNames = {.kohyaPrefix = std::move(kohyaPrefix), .prefix = "text_encoders.clip_l.transformer."},
        .toDiffusers = clipFromSingleFile,
        .toOriginal = [](const LazyTensors& tensors, const ConfigFile&) { return prefixed("text_model.", tensors); },
        .storedName =
            [](const std::string& path) { return path.starts_with("text_projection") ? path : "text_model." + path; }};
}

int64_t headsWithDim64(int64_t width) {
    return std::max<int64_t>(1, width / 64);
}

nlohmann::json inferClipConfig(const WeightFiles& weights, const char* activation) {
    const Shape tokens = shapeOf(weights, "embeddings.token_embedding");
    return {{"model_type", "clip_text_model"},
            {"architectures", nlohmann::json::array({"CLIPTextModel"})},
            {"vocab_size", tokens[0]},
            {"bos_token_id", std::min(tokens[0], clipVocabularySize) - 2},
            {"eos_token_id", std::min(tokens[0], clipVocabularySize) - 1},
            {"hidden_size", tokens[1]},
            {"projection_dim", tokens[1]},
            {"max_position_embeddings", shapeOf(weights, "embeddings.position_embedding")[0]},
            {"intermediate_size", shapeOf(weights, "encoder.layers.0.mlp.fc1")[0]},
            {"num_hidden_layers", countModules(weights.tensors, "encoder.layers")},
            {"num_attention_heads", headsWithDim64(tokens[1])},
            {"hidden_act", activation}};
}

LazyTensors textFromOpenClip(const LazyTensors& tensors) {
    LazyTensors converted;
    for (const auto& [name, tensor] : openClipNames().toDiffusers(tensors)) {
        if (name.find(".in_proj.") != std::string::npos)
            for (int64_t index = 0; index < 3; ++index)
                converted[replaced(name, "in_proj", projections.at(index))] = tensor.part(index, 3);
        else if (name == "text_projection")
            converted["text_projection.weight"] = tensor.transposed();
        else if (name != "logit_scale")
            converted[name] = tensor;
    }
    return converted;
}

LazyTensors textToOpenClip(const LazyTensors& tensors) {
    LazyTensors joined;
    for (const auto& [name, tensor] : tensors) {
        const auto is = [&whole = name](const char* part) { return whole.find(part) != std::string::npos; };
        if (is("q_proj"))
            joined[replaced(name, "q_proj", "in_proj")] =
                catRows({tensor, tensors.at(replaced(name, "q_proj", "k_proj")),
                         tensors.at(replaced(name, "q_proj", "v_proj"))});
        else if (name == "text_projection.weight")
            joined["text_projection"] = tensor.transposed();
        else if (std::ranges::none_of(projections, is))
            joined[name] = tensor;
    }
    LazyTensors openClip = openClipNames().toForeign(joined);
    openClip["logit_scale"] = LazyTensor::of(at::full({}, std::log(100.0), openClip.begin()->second.type));
    return openClip;
}

} // namespace burnish
