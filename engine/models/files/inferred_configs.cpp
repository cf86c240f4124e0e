#include "models/files/inferred_configs.h"

#include "core/text.h"
#include "models/files/name_table.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

using nlohmann::json;

constexpr int64_t headWidth = 64; // In every CLIP, and in the UNets after SD 1.

int64_t headsFor(int64_t width) {
    return std::max<int64_t>(1, width / headWidth);
}

json inferUnet(const WeightFiles& weights, Architecture architecture) {
    const LazyTensors& tensors = weights.tensors;
    json config{{"_class_name", "UNet2DConditionModel"},
                {"in_channels", shapeOf(weights, "conv_in")[1]},
                {"out_channels", shapeOf(weights, "conv_out")[0]},
                {"layers_per_block", countModules(tensors, "down_blocks.0.resnets")},
                {"sample_size", architecture == Architecture::Sdxl ? 128 : 64}};
    const int64_t levels = countModules(tensors, "down_blocks");
    for (int64_t level = 0; level < levels; ++level) {
        const std::string down = concat("down_blocks.", level);
        const bool attends = hasModule(tensors, down + ".attentions");
        const std::string transformer = (attends || level + 1 < levels ? down : "mid_block") + ".attentions.0";
        const int64_t depth = countModules(tensors, transformer + ".transformer_blocks");
        const int64_t channels = shapeOf(weights, down + ".resnets.0.conv1")[0];
        config["block_out_channels"] += channels;
        config["attention_head_dim"] += architecture == Architecture::Sd1 ? 8 : headsFor(channels);
        config["transformer_layers_per_block"] += std::max<int64_t>(1, depth);
        config["down_block_types"] += attends ? "CrossAttnDownBlock2D" : "DownBlock2D";
        config["up_block_types"] +=
            hasModule(tensors, concat("up_blocks.", level, ".attentions")) ? "CrossAttnUpBlock2D" : "UpBlock2D";
        if (depth > 0) {
            config["cross_attention_dim"] = shapeOf(weights, transformer + ".transformer_blocks.0.attn2.to_k")[1];
            config["use_linear_projection"] = shapeOf(weights, transformer + ".proj_in").size() == 2;
        }
    }
    if (!hasModule(tensors, "mid_block"))
        config["mid_block_type"] = nullptr;
    if (hasModule(tensors, "add_embedding"))
        config.update({{"addition_embed_type", "text_time"},
                       {"addition_time_embed_dim", 256},
                       {"projection_class_embeddings_input_dim", shapeOf(weights, "add_embedding.linear_1")[1]}});
    return config;
}

json inferVae(const WeightFiles& weights, Architecture architecture) {
    json config{{"_class_name", "AutoencoderKL"},
                {"latent_channels", shapeOf(weights, "decoder.conv_in")[1]},
                {"layers_per_block", countModules(weights.tensors, "encoder.down_blocks.0.resnets")},
                {"sample_size", architecture == Architecture::Sdxl ? 1024 : 512},
                {"scaling_factor", architecture == Architecture::Sdxl ? 0.13025 : 0.18215}};
    for (int64_t level = 0; level < countModules(weights.tensors, "encoder.down_blocks"); ++level) {
        config["block_out_channels"] += shapeOf(weights, concat("encoder.down_blocks.", level, ".resnets.0.conv1"))[0];
        config["down_block_types"] += "DownEncoderBlock2D";
        config["up_block_types"] += "UpDecoderBlock2D";
    }
    return config;
}

// The first encoder of some SDXL files is cut off before its last layer, which never runs.
int64_t countTextLayers(const std::string& part, const LazyTensors& tensors, Architecture architecture) {
    constexpr int64_t clipLargeLayers = 12;
    const int64_t layers = countModules(tensors, "encoder.layers");
    const bool isCut = architecture == Architecture::Sdxl && part == textName && layers < clipLargeLayers &&
                       (layers + 1 == clipLargeLayers || !hasModule(tensors, "final_layer_norm"));
    return isCut ? layers + 1 : layers;
}

json inferText(const std::string& part, const WeightFiles& weights, Architecture architecture) {
    const Shape& tokens = shapeOf(weights, "embeddings.token_embedding");
    const bool isSecond = part == secondTextName;
    return {{"model_type", "clip_text_model"},
            {"architectures", json::array({isSecond ? "CLIPTextModelWithProjection" : "CLIPTextModel"})},
            {"vocab_size", tokens[0]},
            {"bos_token_id", std::min(tokens[0], publishedTokens) - 2},
            {"eos_token_id", std::min(tokens[0], publishedTokens) - 1},
            {"hidden_size", tokens[1]},
            {"projection_dim", isSecond ? shapeOf(weights, "text_projection")[0] : tokens[1]},
            {"max_position_embeddings", shapeOf(weights, "embeddings.position_embedding")[0]},
            {"intermediate_size", shapeOf(weights, "encoder.layers.0.mlp.fc1")[0]},
            {"num_hidden_layers", countTextLayers(part, weights.tensors, architecture)},
            {"num_attention_heads", headsFor(tokens[1])},
            {"hidden_act", isSecond || architecture == Architecture::Sd2 ? "gelu" : "quick_gelu"}};
}

json publishedIndex(Architecture architecture) {
    json index = json::parse(R"({
        "_class_name": "StableDiffusionPipeline", "scheduler": ["diffusers", "DDIMScheduler"],
        "unet": ["diffusers", "UNet2DConditionModel"], "vae": ["diffusers", "AutoencoderKL"],
        "text_encoder": ["transformers", "CLIPTextModel"], "tokenizer": ["transformers", "CLIPTokenizer"]
    })");
    index.update(json::parse(architecture == Architecture::Sdxl ? R"({
        "_class_name": "StableDiffusionXLPipeline", "force_zeros_for_empty_prompt": true,
        "text_encoder_2": ["transformers", "CLIPTextModelWithProjection"], "tokenizer_2": ["transformers", "CLIPTokenizer"]
    })"
                                                                : R"({"safety_checker": 0, "feature_extractor": 0})"));
    return index;
}

json publishedScheduler(Architecture architecture, Prediction prediction) {
    json config = json::parse(R"({
        "_class_name": "DDIMScheduler", "num_train_timesteps": 1000, "beta_schedule": "scaled_linear",
        "beta_start": 0.00085, "beta_end": 0.012, "steps_offset": 1, "clip_sample": false, "set_alpha_to_one": false
    })");
    config["prediction_type"] = prediction == Prediction::Velocity ? "v_prediction" : "epsilon";
    if (architecture == Architecture::Sdxl)
        config["timestep_spacing"] = "leading";
    return config;
}

} // namespace

const Shape& shapeOf(const WeightFiles& weights, const std::string& layer, size_t leastRank) {
    const auto found = weights.tensors.find(layer + ".weight");
    if (found == weights.tensors.end() || found->second.shape.size() < leastRank || found->second.values() == 0)
        throw badInput(concat(weights.path, " lacks the weight that diffusers calls `", layer, "`."),
                       "Choose a whole model of Stable Diffusion 1.x, 2.x or XL, FLUX.1 or FLUX.2 klein.");
    return found->second.shape;
}

ConfigFile inferConfig(const std::string& part, const WeightFiles& weights, Architecture architecture) {
    if (isTextEncoder(part))
        return {weights.path, inferText(part, weights, architecture)};
    return {weights.path, part == unetName ? inferUnet(weights, architecture) : inferVae(weights, architecture)};
}

Pipeline inferPipeline(const fs::path& source, const std::map<std::string, LazyTensors>& parts,
                       Architecture architecture, Prediction prediction) {
    Pipeline pipeline{source, architecture, ConfigFile(source, publishedIndex(architecture)),
                      ConfigFile(source, publishedScheduler(architecture, prediction))};
    pipeline.knowsPrediction = prediction != Prediction::Auto;
    for (const std::string& name : partNamesOf(architecture)) {
        if (isTextEncoder(name))
            pipeline.tokenizers[name] = {.padsWithZero = name == secondTextName || architecture == Architecture::Sd2};
        if (!parts.contains(name))
            continue;
        const WeightFiles weights(source, parts.at(name));
        ConfigFile config = inferConfig(name, weights, architecture);
        if (name == unetName && architecture == Architecture::Sd2 && prediction == Prediction::Velocity)
            config = config.with({{"sample_size", 96}, {"upcast_attention", true}});
        pipeline.parts.emplace(name, Pipeline::Part{config, [weights] { return WeightFiles(weights); }});
    }
    return pipeline;
}

} // namespace burnish
