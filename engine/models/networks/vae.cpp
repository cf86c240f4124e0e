#include "models/networks/vae.h"

#include "core/text.h"

namespace burnish {

VaeConfig::VaeConfig(const ConfigFile& file)
    : channels(file.counts("block_out_channels")), resnets(file.count("layers_per_block", 1)),
      latentChannels(file.count("latent_channels", 4)), grouping{file.count("norm_num_groups", 32), 1e-6},
      scalingFactor(file.number("scaling_factor", 0.18215)) {
    file.requireDefaults(R"({
        "act_fn": "silu", "down_block_types": "DownEncoderBlock2D", "in_channels": 3,
        "latents_mean": null, "latents_std": null, "mid_block_add_attention": true, "out_channels": 3,
        "shift_factor": null, "up_block_types": "UpDecoderBlock2D", "use_post_quant_conv": true, "use_quant_conv": true
    })");
    for (const int64_t width : channels)
        if (width % grouping.groups != 0)
            throw file.unsupported("norm_num_groups", concat("a divisor of the ", width, " channels"));
    if (scalingFactor <= 0)
        throw file.unsupported("scaling_factor", "a positive number");
}

Vae::Middle::Middle(const Weights& weights, int64_t channels, Grouping grouping)
    : m_before(weights / "resnets.0", channels, channels, grouping),
      m_attention(weights / "attentions.0", channels, 1, grouping),
      m_after(weights / "resnets.1", channels, channels, grouping) {}

at::Tensor Vae::Middle::operator()(const at::Tensor& image) const {
    return runBlock(m_after, runBlock(m_attention, runBlock(m_before, image)));
}

Vae::Vae(const Weights& weights, const VaeConfig& config)
    : m_encoder(readHalf(weights / "encoder", config, Direction::Down)),
      m_quantConv(weights / "quant_conv", 2 * config.latentChannels, 2 * config.latentChannels, pointwise),
      m_postQuantConv(weights / "post_quant_conv", config.latentChannels, config.latentChannels, pointwise),
      m_decoder(readHalf(weights / "decoder", config, Direction::Up)), m_scalingFactor(config.scalingFactor) {}

Vae::Half Vae::readHalf(const Weights& weights, const VaeConfig& config, Direction direction) {
    const bool down = direction == Direction::Down;
    std::vector<int64_t> widths = config.channels;
    if (!down)
        std::ranges::reverse(widths);

    std::vector<Level> levels;
    int64_t channels = widths.front();
    for (const int64_t width : widths) {
        const Weights place = weights / (down ? "down_blocks" : "up_blocks") / levels.size();
        Level& level = levels.emplace_back();
        for (int64_t index = 0; index < config.resnets + (down ? 0 : 1); ++index)
            level.resnets.emplace_back(place / "resnets" / index, std::exchange(channels, width), width,
                                       config.grouping);
        if (levels.size() < widths.size())
            level.resampler = down ? Conv(place / "downsamplers.0.conv", width, width, {.stride = 2, .padding = 0})
                                   : Conv(place / "upsamplers.0.conv", width, width);
    }
    return {
        .convIn = {weights / "conv_in", down ? 3 : config.latentChannels, widths.front()},
        .levels = std::move(levels),
        .middle = {weights / "mid_block", config.channels.back(), config.grouping},
        .normOut = {weights / "conv_norm_out", channels, config.grouping},
        .convOut = {weights / "conv_out", channels, down ? 2 * config.latentChannels : 3},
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
    return m_quantConv(hidden).chunk(2, 1)[0] * m_scalingFactor; // The other half is log-variances.
}

at::Tensor Vae::decode(const at::Tensor& latents) const {
    at::Tensor hidden = m_decoder.middle(m_decoder.convIn(m_postQuantConv(latents / m_scalingFactor)));
    for (const Level& level : m_decoder.levels) {
        for (const Resnet& resnet : level.resnets)
            hidden = runBlock(resnet, hidden);
        if (level.resampler)
            hidden = (*level.resampler)(at::upsample_nearest2d(hidden, {2 * hidden.size(2), 2 * hidden.size(3)}));
    }
    return m_decoder.convOut(m_decoder.normOut(hidden, Activation::Silu));
}

} // namespace burnish
