#include "families/components/unet.h"

#include "core/text.h"
#include "models/files/name_table.h"
#include "nn/networks/unet_config.h"

namespace burnish {
namespace {

struct UnetLayout {
    int64_t resnets = 0;              // In each level, on the way down.
    std::vector<bool> hasUpAttention; // The coarsest level first.
};

void addLdmResnet(NameTable& table, const std::string& diffusersName, const std::string& ldmName) {
    table.add(diffusersName, ldmName,
              {{"norm1", "in_layers.0"},
               {"conv1", "in_layers.2"},
               {"time_emb_proj", "emb_layers.1"},
               {"norm2", "out_layers.0"},
               {"conv2", "out_layers.3"},
               {"conv_shortcut", "skip_connection"}});
}

NameTable unetNames(const UnetLayout& layout) {
    NameTable table;
    table.add("time_embedding", "time_embed", {{"linear_1", "0"}, {"linear_2", "2"}});
    table.add("add_embedding", "label_emb.0", {{"linear_1", "0"}, {"linear_2", "2"}});
    table.add("conv_in", "input_blocks.0.0");
    table.add("conv_norm_out", "out.0");
    table.add("conv_out", "out.2");
    addLdmResnet(table, "mid_block.resnets.0", "middle_block.0");
    table.add("mid_block.attentions.0", "middle_block.1");
    addLdmResnet(table, "mid_block.resnets.1", "middle_block.2");

    int64_t input = 1;
    int64_t output = 0;
    for (size_t level = 0; level < layout.hasUpAttention.size(); ++level) {
        const std::string down = concat("down_blocks.", level);
        for (int64_t stage = 0; stage < layout.resnets; ++stage, ++input) {
            addLdmResnet(table, concat(down, ".resnets.", stage), concat("input_blocks.", input, ".0"));
            table.add(concat(down, ".attentions.", stage), concat("input_blocks.", input, ".1"));
        }
        table.add(down + ".downsamplers.0.conv", concat("input_blocks.", input++, ".0.op"));

        const std::string up = concat("up_blocks.", level);
        for (int64_t stage = 0; stage <= layout.resnets; ++stage, ++output) {
            addLdmResnet(table, concat(up, ".resnets.", stage), concat("output_blocks.", output, ".0"));
            table.add(concat(up, ".attentions.", stage), concat("output_blocks.", output, ".1"));
        }
        table.add(up + ".upsamplers.0.conv",
                  concat("output_blocks.", output - 1, layout.hasUpAttention[level] ? ".2" : ".1", ".conv"));
    }
    return table;
}

NameTable ldmUnetNames(const ConfigFile& unet) {
    const UnetConfig config(unet);
    UnetLayout layout{config.levels.front().resnets};
    for (const UnetLevel& level : config.levels) {
        if (level.resnets != layout.resnets)
            throw unet.unsupported("layers_per_block", "one number for all levels in this format");
        layout.hasUpAttention.insert(layout.hasUpAttention.begin(), level.hasUpAttention);
    }
    return unetNames(layout);
}

LazyTensors unetFromLdm(const LazyTensors& tensors, const ConfigFile* config) {
    if (config != nullptr)
        return ldmUnetNames(*config).toDiffusers(tensors);
    const int64_t blocks = countModules(tensors, "input_blocks");
    int64_t levels = 1;
    for (int64_t block = 0; block < blocks; ++block)
        levels += hasModule(tensors, concat("input_blocks.", block, ".0.op")) ? 1 : 0;
    UnetLayout layout{blocks / levels - 1};
    for (int64_t level = 0; level < levels; ++level)
        layout.hasUpAttention.push_back(
            hasModule(tensors, concat("output_blocks.", level * blocks / levels, ".1.proj_in")));
    return unetNames(layout).toDiffusers(tensors);
}

// Detects EDM models by the same marker keys as ComfyUI.
void refuseEdm(const TensorFile& file) {
    const bool isCosXl = hasModule(file.weights, "edm_vpred");
    if (isCosXl || file.weights.contains("edm_mean"))
        throw badInput(concat(file.path, " is an EDM model, as ", isCosXl ? "CosXL" : "Playground v2.5",
                              " is, and Burnish does not have that noise schedule."),
                       "Choose an SDXL model that predicts noise or v.");
}

} // namespace

ComponentSpec unetComponent() {
    return {.name = unetName,
            .classes = {"UNet2DConditionModel"},
            .prefixes = {"model.diffusion_model."},
            .markers = {"conv_in", "up_blocks"},
            .adapterNames = {.kohyaPrefix = "lora_unet", .originalNames = ldmUnetNames},
            .toDiffusers = unetFromLdm,
            .toOriginal = [](const LazyTensors& tensors,
                             const ConfigFile& config) { return ldmUnetNames(config).toForeign(tensors); },
            .inferConfig = [](const WeightFiles& weights) -> InferredConfig {
                return {inferUnetConfig(weights, 64, [](int64_t) -> int64_t { return 8; })};
            },
            .validateFile = refuseEdm};
}

nlohmann::json inferUnetConfig(const WeightFiles& weights, int64_t sampleSize, int64_t (*heads)(int64_t channels)) {
    const LazyTensors& tensors = weights.tensors;
    nlohmann::json config{{"_class_name", "UNet2DConditionModel"},
                          {"in_channels", shapeOf(weights, "conv_in")[1]},
                          {"out_channels", shapeOf(weights, "conv_out")[0]},
                          {"layers_per_block", countModules(tensors, "down_blocks.0.resnets")},
                          {"sample_size", sampleSize}};
    const int64_t levels = countModules(tensors, "down_blocks");
    for (int64_t level = 0; level < levels; ++level) {
        const std::string down = concat("down_blocks.", level);
        const bool hasAttention = hasModule(tensors, down + ".attentions");
        const std::string transformer = (hasAttention || level + 1 < levels ? down : "mid_block") + ".attentions.0";
        const int64_t depth = countModules(tensors, transformer + ".transformer_blocks");
        const int64_t channels = shapeOf(weights, down + ".resnets.0.conv1")[0];
        config["block_out_channels"] += channels;
        config["attention_head_dim"] += heads(channels);
        config["transformer_layers_per_block"] += std::max<int64_t>(1, depth);
        config["down_block_types"] += hasAttention ? "CrossAttnDownBlock2D" : "DownBlock2D";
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

} // namespace burnish
