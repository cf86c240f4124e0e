#include "models/files/flux_configs.h"

#include "models/files/inferred_configs.h"
#include "models/files/name_table.h"
#include "nn/networks/qwen3.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

using nlohmann::json;

struct Inference {
    json shown; // By the shapes.
    json assumed;
};

Inference inferTransformer(const WeightFiles& weights, bool isFlux2) {
    const LazyTensors& tensors = weights.tensors;
    const Shape& input = shapeOf(weights, "x_embedder");
    const int64_t headWidth = shapeOf(weights, "transformer_blocks.0.attn.norm_q", 1)[0];
    const std::string time = isFlux2 ? "time_guidance_embed" : "time_text_embed";
    json shown{{"_class_name", isFlux2 ? "Flux2Transformer2DModel" : "FluxTransformer2DModel"},
               {"in_channels", input[1]},
               {"attention_head_dim", headWidth},
               {"num_attention_heads", input[0] / headWidth},
               {"num_layers", countModules(tensors, "transformer_blocks")},
               {"num_single_layers", countModules(tensors, "single_transformer_blocks")},
               {"joint_attention_dim", shapeOf(weights, "context_embedder")[1]},
               {"guidance_embeds", hasModule(tensors, time + ".guidance_embedder")}};
    if (isFlux2) {
        shown["timestep_guidance_channels"] = shapeOf(weights, time + ".timestep_embedder.linear_1")[1];
        shown["mlp_ratio"] = static_cast<double>(shapeOf(weights, "transformer_blocks.0.ff.linear_out")[1]) /
                             static_cast<double>(input[0]);
        return {shown, {{"axes_dims_rope", Shape(4, headWidth / 4)}}};
    }
    shown["pooled_projection_dim"] = shapeOf(weights, time + ".text_embedder.linear_1")[1];
    const int64_t across = headWidth * 7 / 32 * 2;
    return {shown, {{"axes_dims_rope", Shape{headWidth - 2 * across, across, across}}}};
}

Inference inferVae(const WeightFiles& weights) {
    json shown = inferConfig(vaeName, weights, Architecture::Sdxl).values();
    shown.erase("scaling_factor");
    shown["use_quant_conv"] = hasModule(weights.tensors, "quant_conv");
    shown["use_post_quant_conv"] = hasModule(weights.tensors, "post_quant_conv");
    if (!hasModule(weights.tensors, "bn"))
        return {shown, {{"scaling_factor", 0.3611}, {"shift_factor", 0.1159}}};
    shown["_class_name"] = "AutoencoderKLFlux2";
    for (int64_t level = countModules(weights.tensors, "decoder.up_blocks") - 1; level >= 0; --level)
        shown["decoder_block_out_channels"] +=
            shapeOf(weights, "decoder.up_blocks." + std::to_string(level) + ".resnets.0.conv1")[0];
    return {shown, json::object()};
}

Inference inferClip(const WeightFiles& weights) {
    const json assumed = inferConfig(textName, weights, Architecture::Sd1).values();
    json shown = assumed;
    shown.erase("num_attention_heads");
    shown.erase("hidden_act");
    return {shown, assumed};
}

Inference inferT5(const WeightFiles& weights) {
    const Shape& distances = shapeOf(weights, "encoder.block.0.layer.0.SelfAttention.relative_attention_bias");
    return {{{"model_type", "t5"},
             {"architectures", json::array({"T5EncoderModel"})},
             {"feed_forward_proj", "gated-gelu"},
             {"vocab_size", shapeOf(weights, "shared")[0]},
             {"d_model", shapeOf(weights, "shared")[1]},
             {"d_ff", shapeOf(weights, "encoder.block.0.layer.1.DenseReluDense.wi_0")[0]},
             {"d_kv", shapeOf(weights, "encoder.block.0.layer.0.SelfAttention.q")[0] / distances[1]},
             {"num_heads", distances[1]},
             {"num_layers", countModules(weights.tensors, "encoder.block")},
             {"relative_attention_num_buckets", distances[0]}},
            json::object()};
}

Inference inferQwen3(const WeightFiles& weights) {
    const int64_t headWidth = shapeOf(weights, "model.layers.0.self_attn.q_norm", 1)[0];
    const int64_t layers = countModules(weights.tensors, "model.layers");
    const bool isCutToWhatIsRead = layers == Qwen3Config::statesRead * Qwen3Config::publishedStride;
    return {{{"model_type", "qwen3"},
             {"architectures", json::array({"Qwen3ForCausalLM"})},
             {"tie_word_embeddings", !hasModule(weights.tensors, "lm_head")},
             {"vocab_size", shapeOf(weights, "model.embed_tokens")[0]},
             {"hidden_size", shapeOf(weights, "model.embed_tokens")[1]},
             {"intermediate_size", shapeOf(weights, "model.layers.0.mlp.up_proj")[0]},
             {"head_dim", headWidth},
             {"num_attention_heads", shapeOf(weights, "model.layers.0.self_attn.q_proj")[0] / headWidth},
             {"num_key_value_heads", shapeOf(weights, "model.layers.0.self_attn.k_proj")[0] / headWidth},
             {"num_hidden_layers", isCutToWhatIsRead ? layers + 1 : layers}},
            {{"rope_theta", 1'000'000}}};
}

Inference infer(const std::string& part, const WeightFiles& weights, Architecture architecture) {
    if (part == transformerName)
        return inferTransformer(weights, hasModule(weights.tensors, "single_stream_modulation"));
    if (part == vaeName)
        return inferVae(weights);
    if (isClip(part, architecture))
        return inferClip(weights);
    return architecture == Architecture::Flux1 ? inferT5(weights) : inferQwen3(weights);
}

} // namespace

ConfigFile inferFluxConfig(const std::string& part, const WeightFiles& weights, Architecture architecture,
                           const ConfigFile* replaces) {
    const auto [shown, assumed] = infer(part, weights, architecture);
    const bool isAlike = replaces != nullptr && replaces->text("_class_name", "") == shown.value("_class_name", "");
    return ConfigFile(weights.path, isAlike ? replaces->values() : assumed).with(shown);
}

Pipeline publishedFlux(const fs::path& source, Architecture architecture, bool embedsGuidance) {
    const bool isFlux1 = architecture == Architecture::Flux1;
    json index = json::parse(isFlux1 ? R"({
        "_class_name": "FluxPipeline", "transformer": ["diffusers", "FluxTransformer2DModel"],
        "text_encoder": ["transformers", "CLIPTextModel"], "tokenizer": ["transformers", "CLIPTokenizer"],
        "text_encoder_2": ["transformers", "T5EncoderModel"], "tokenizer_2": ["transformers", "T5Tokenizer"]
    })"
                                     : R"({
        "_class_name": "Flux2KleinPipeline", "transformer": ["diffusers", "Flux2Transformer2DModel"],
        "text_encoder": ["transformers", "Qwen3ForCausalLM"], "tokenizer": ["transformers", "Qwen2Tokenizer"]
    })");
    index["scheduler"] = json::array({"diffusers", "FlowMatchEulerDiscreteScheduler"});
    const bool isSchnell = isFlux1 && !embedsGuidance;
    const json scheduler{{"_class_name", "FlowMatchEulerDiscreteScheduler"},
                         {"shift", isSchnell ? 1 : 3},
                         {"use_dynamic_shifting", !isSchnell}};
    return {source, architecture, ConfigFile(source, index), ConfigFile(source, scheduler)};
}

} // namespace burnish
