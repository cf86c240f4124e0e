#include "nn/networks/vae.h"

#include "core/text.h"

#include <nlohmann/json.hpp>

namespace burnish {

VaeConfig::VaeConfig(const ConfigFile& file)
    : channels(file.counts("block_out_channels")), resnets(file.count("layers_per_block", 1)),
      decoderChannels(channels), ownChannels(file.count("latent_channels", 4)), latentChannels(ownChannels),
      normConfig{file.count("norm_num_groups", 32), 1e-6}, scalingFactor(file.number("scaling_factor", 0.18215)),
      shiftFactor(file.isNull("shift_factor") ? 0 : file.number("shift_factor", 0)),
      hasQuantConv(file.flag("use_quant_conv", true)), hasPostQuantConv(file.flag("use_post_quant_conv", true)) {
    file.requireDefaults(R"({
        "act_fn": "silu", "down_block_types": "DownEncoderBlock2D", "in_channels": 3, "latents_mean": null,
        "latents_std": null, "mid_block_add_attention": true, "out_channels": 3, "patch_size": 2,
        "up_block_types": "UpDecoderBlock2D"
    })");
    if (file.text("_class_name", "") == "AutoencoderKLFlux2") {
        patchEpsilon = file.number("batch_norm_eps", 1e-4);
        latentChannels = 4 * ownChannels;
        if (const char* key = "decoder_block_out_channels"; file.values().contains(key) && !file.isNull(key))
            decoderChannels = file.countPerLevel(key, 1, channels.size());
    }
    for (const auto& widths : {channels, decoderChannels})
        for (const int64_t width : widths)
            if (width % normConfig.groups != 0)
                throw file.unsupported("norm_num_groups", concat("a divisor of the ", width, " channels"));
    if (scalingFactor <= 0)
        throw file.unsupported("scaling_factor", "a positive number");
}

Vae::Middle::Middle(const Weights& weights, int64_t channels, GroupNormConfig normConfig)
    : m_before(weights / "resnets.0", channels, channels, normConfig),
      m_attention(weights / "attentions.0", channels, 1, normConfig),
      m_after(weights / "resnets.1", channels, channels, normConfig) {}

at::Tensor Vae::Middle::operator()(const at::Tensor& image) const {
    return runBlock(m_after, runBlock(m_attention, runBlock(m_before, image)));
}

Vae::Vae(const Weights& weights, const VaeConfig& config)
    : m_encoder(readHalf(weights / "encoder", config, Direction::Down)),
      m_decoder(readHalf(weights / "decoder", config, Direction::Up)), m_scalingFactor(config.scalingFactor),
      m_shiftFactor(config.shiftFactor) {
    if (config.hasQuantConv)
        m_quantConv.emplace(weights / "quant_conv", 2 * config.ownChannels, 2 * config.ownChannels, pointwise);
    if (config.hasPostQuantConv)
        m_postQuantConv.emplace(weights / "post_quant_conv", config.ownChannels, config.ownChannels, pointwise);
    if (!config.patchEpsilon)
        return;
    const auto read = [&](const char* name) {
        return (weights / name).constant({config.latentChannels}).view({-1, 1, 1});
    };
    m_patchMeans = read("bn.running_mean");
    m_patchDeviations = (read("bn.running_var") + *config.patchEpsilon).sqrt();
    (weights / "bn.num_batches_tracked").ignore();
}

Vae::Half Vae::readHalf(const Weights& weights, const VaeConfig& config, Direction direction) {
    const bool down = direction == Direction::Down;
    std::vector<int64_t> widths = down ? config.channels : config.decoderChannels;
    if (!down)
        std::ranges::reverse(widths);

    std::vector<Level> levels;
    int64_t channels = widths.front();
    for (const int64_t width : widths) {
        const Weights moduleWeights = weights / (down ? "down_blocks" : "up_blocks") / levels.size();
        Level& level = levels.emplace_back();
        for (int64_t index = 0; index < config.resnets + (down ? 0 : 1); ++index)
            level.resnets.emplace_back(moduleWeights / "resnets" / index, std::exchange(channels, width), width,
                                       config.normConfig);
        if (levels.size() < widths.size())
            level.resampler =
                down ? Conv(moduleWeights / "downsamplers.0.conv", width, width, {.stride = 2, .padding = 0})
                     : Conv(moduleWeights / "upsamplers.0.conv", width, width);
    }
    return {
        .convIn = {weights / "conv_in", down ? 3 : config.ownChannels, widths.front()},
        .levels = std::move(levels),
        .middle = {weights / "mid_block", down ? widths.back() : widths.front(), config.normConfig},
        .normOut = {weights / "conv_norm_out", channels, config.normConfig},
        .convOut = {weights / "conv_out", channels, down ? 2 * config.ownChannels : 3},
    };
}

at::Tensor Vae::encode(const at::Tensor& pixels) const {
    at::Tensor hidden = m_encoder.convIn(pixels);
    for (const Level& level : m_encoder.levels) {
        for (const Resnet& resnet : level.resnets)
            hidden = runBlock(resnet, hidden);
        if (level.resampler)
            hidden = (*level.resampler)(at::pad(hidden, {0, 1, 0, 1})); // Right and bottom only.
    }
    hidden = m_encoder.convOut(m_encoder.normOut(m_encoder.middle(hidden), Activation::Silu));
    hidden = (m_quantConv ? (*m_quantConv)(hidden) : hidden).chunk(2, 1)[0]; // The other half is log-variances.
    return m_patchMeans.defined() ? (toPatches(hidden) - m_patchMeans) / m_patchDeviations
                                  : (hidden - m_shiftFactor) * m_scalingFactor;
}

at::Tensor Vae::decode(const at::Tensor& latents) const {
    at::Tensor hidden = m_patchMeans.defined() ? fromPatches(latents * m_patchDeviations + m_patchMeans)
                                               : latents / m_scalingFactor + m_shiftFactor;
    hidden = m_decoder.middle(m_decoder.convIn(m_postQuantConv ? (*m_postQuantConv)(hidden) : hidden));
    for (const Level& level : m_decoder.levels) {
        for (const Resnet& resnet : level.resnets)
            hidden = runBlock(resnet, hidden);
        if (level.resampler)
            hidden = (*level.resampler)(upsampleNearest(hidden, {2 * hidden.size(2), 2 * hidden.size(3)}));
    }
    return m_decoder.convOut(m_decoder.normOut(hidden, Activation::Silu));
}

} // namespace burnish
