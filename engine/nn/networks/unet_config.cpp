#include "nn/networks/unet_config.h"

#include "core/text.h"

namespace burnish {
namespace {

constexpr std::string_view absentFeatures = R"({
    "act_fn": "silu", "attention_type": "default", "attn_norm_num_groups": null, "downsample_type": "conv",
    "center_input_sample": false, "class_embed_type": null, "class_embeddings_concat": false, "conv_in_kernel": 3,
    "conv_out_kernel": 3, "cross_attention_norm": null, "dropout": 0, "upsample_type": "conv",
    "dual_cross_attention": false, "encoder_hid_dim": null, "encoder_hid_dim_type": null,
    "mid_block_only_cross_attention": null, "mid_block_scale_factor": 1,
    "num_attention_heads": null, "num_class_embeds": null, "only_cross_attention": false,
    "resnet_out_scale_factor": 1, "resnet_skip_time_act": false, "resnet_time_scale_shift": "default",
    "reverse_transformer_layers_per_block": null, "time_cond_proj_dim": null, "time_embedding_act_fn": null,
    "time_embedding_dim": null, "time_embedding_type": "positional", "timestep_post_act": null
})";

int64_t readTextWidth(const ConfigFile& file) {
    const bool readsText =
        file.choice("_class_name", "UNet2DConditionModel", {"UNet2DConditionModel", "UNet2DModel"}) != "UNet2DModel";
    return readsText ? file.count("cross_attention_dim", 1280) : 0;
}

// Despite its name, `attention_head_dim` is the number of heads in a UNet that reads text.
std::vector<int64_t> readHeads(const ConfigFile& file, const std::vector<int64_t>& channels, bool readsText) {
    if (!readsText && file.isNull("attention_head_dim"))
        return std::vector<int64_t>(channels.size(), 1); // NOLINT(modernize-return-braced-init-list)
    std::vector<int64_t> heads = file.countPerLevel("attention_head_dim", 8, channels.size());
    for (size_t index = 0; index < heads.size(); ++index) {
        if (channels[index] % heads[index] != 0)
            throw file.unsupported("attention_head_dim", concat("a divisor of the ", channels[index], " channels"));
        if (!readsText)
            heads[index] = channels[index] / heads[index];
    }
    return heads;
}

// Before version 0.9, diffusers wrote 32 into the configs of 512 px models. It reads those as 64, and so do we.
int64_t readSampleSize(const ConfigFile& file, bool readsText) {
    const auto version = split(file.text("_diffusers_version", ""), '.');
    const bool isEarly =
        readsText && version.size() > 1 && version[0] == "0" && version[1].size() == 1 && version[1] < "9";
    return file.isNull("sample_size") ? 64 : std::max<int64_t>(file.count("sample_size", 64), isEarly ? 64 : 1);
}

std::vector<UnetLevel> readLevels(const ConfigFile& file, int64_t textWidth, int64_t normGroups) {
    const auto channels = file.counts("block_out_channels");
    const size_t count = channels.size();
    const auto resnets = file.countPerLevel("layers_per_block", 2, count);
    const auto heads = readHeads(file, channels, textWidth > 0);
    const std::string attentionPrefix = textWidth > 0 ? "CrossAttn" : "Attn";
    const auto depths = file.countPerLevel("transformer_layers_per_block", 1, count);
    const auto down = file.choicePerLevel("down_block_types", {attentionPrefix + "DownBlock2D", "DownBlock2D"}, count);
    const auto up = file.choicePerLevel("up_block_types", {attentionPrefix + "UpBlock2D", "UpBlock2D"}, count);
    const bool linearProjection = file.flag("use_linear_projection", false);

    std::vector<UnetLevel> levels;
    for (size_t index = 0; index < count; ++index) {
        if (channels[index] % normGroups != 0)
            throw file.unsupported("norm_num_groups", concat("a divisor of the ", channels[index], " channels"));
        levels.push_back({
            .channels = channels[index],
            .resnets = resnets[index],
            .hasDownAttention = down[index].starts_with(attentionPrefix),
            .hasUpAttention = up[count - 1 - index].starts_with(attentionPrefix),
            .transformer = {channels[index], textWidth, heads[index], depths[index], normGroups, linearProjection},
        });
    }
    if (channels.front() % 2 != 0)
        throw file.unsupported("block_out_channels", "an even first width");
    return levels;
}

} // namespace

UnetConfig::UnetConfig(const ConfigFile& file)
    : textWidth(readTextWidth(file)), inChannels(file.count("in_channels", textWidth > 0 ? 4 : 3)),
      outChannels(file.count("out_channels", textWidth > 0 ? 4 : 3)), sampleSize(readSampleSize(file, textWidth > 0)),
      normConfig{file.count("norm_num_groups", 32), file.number("norm_eps", 1e-5)},
      flipSinToCos(file.flag("flip_sin_to_cos", true)), frequencyShift(file.number("freq_shift", 0)),
      hasMiddle(!file.isNull("mid_block_type")), hasMidAttention(file.flag("add_attention", true)) {
    file.requireDefaults(absentFeatures);
    file.choice("mid_block_type", "", {textWidth > 0 ? "UNetMidBlock2DCrossAttn" : "UNetMidBlock2D"});
    const double padding = file.number("downsample_padding", 1);
    if (padding != 0 && padding != 1)
        throw file.unsupported("downsample_padding", "0 or 1");
    padsEvenly = padding == 1;
    if (!file.choice("addition_embed_type", "", {"text_time"}).empty()) {
        cropEmbeddingWidth = file.isNull("addition_time_embed_dim") ? 0 : file.count("addition_time_embed_dim", 0);
        if (cropEmbeddingWidth == 0 || cropEmbeddingWidth % 2 != 0)
            throw file.unsupported("addition_embed_type", "null, unless `addition_time_embed_dim` is an even number");
        pooledWidth = file.count("projection_class_embeddings_input_dim", 1) - timeIdCount * cropEmbeddingWidth;
        if (pooledWidth < 1)
            throw file.unsupported("projection_class_embeddings_input_dim", "room for a pooled text and six sizes");
    }
    levels = readLevels(file, textWidth, normConfig.groups);
}

} // namespace burnish
