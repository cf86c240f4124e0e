#include "nn/networks/wan_vae.h"

#include "compute/attention.h"
#include "core/text.h"

namespace burnish {
namespace {

at::Tensor readGamma(const Weights& norm, int64_t channels) {
    return (norm / "gamma").constant({channels, 1, 1, 1}).flatten();
}

// RMSNorm over each pixel's channels, with the epsilon of torch's normalize.
at::Tensor channelNorm(const at::Tensor& image, const at::Tensor& gamma) {
    return toChannelsFirst(scaledRmsNorm(toChannelsLast(image), gamma, 1e-24));
}

// The shortcut down averages groups of the values that are merged. The frame before a still image is zeros.
at::Tensor averagedDown(const at::Tensor& input, const at::Tensor& like, int64_t frames) {
    at::Tensor merged = (like.size(2) < input.size(2) ? toPatches(input) : input).unflatten(1, {input.size(1), -1});
    if (frames == 2)
        merged = at::cat({at::zeros(merged.sizes(), merged.options()), merged}, 2);
    return merged.flatten(1, 2).unflatten(1, {like.size(1), -1}).mean(2);
}

// The shortcut up repeats each channel, and spreads the copies over frames and patches. A still image is the last
// frame.
at::Tensor duplicatedUp(const at::Tensor& input, int64_t channels, int64_t frames) {
    const at::Tensor copies = input.unsqueeze(2).expand({-1, -1, channels * frames * 4 / input.size(1), -1, -1});
    return fromPatches(copies.flatten(1, 2).unflatten(1, {channels, frames, 4}).select(2, -1).flatten(1, 2));
}

} // namespace

WanVaeConfig::WanVaeConfig(const ConfigFile& file)
    : isResidual(file.flag("is_residual", false)), pixelChannels(file.count("in_channels", 3)),
      latentChannels(file.count("z_dim", 16)), encoderWidth(file.count("base_dim", 96)),
      decoderWidth(file.isNull("decoder_base_dim") ? encoderWidth : file.count("decoder_base_dim", encoderWidth)),
      multipliers(file.counts("dim_mult")), resnets(file.count("num_res_blocks", 2)),
      halvesFrames(file.flags("temperal_downsample", multipliers.size() - 1)), means(file.numbers("latents_mean")),
      deviations(file.numbers("latents_std")) {
    file.requireDefaults(
        concat(R"({"attn_scales": [], "patch_size": null, "input_channels": 3, "out_channels": )", pixelChannels, "}"));
    if (pixelChannels != 3 && pixelChannels != 4)
        throw file.unsupported("in_channels", "3 or 4");
    if (std::ssize(means) != latentChannels || std::ssize(deviations) != latentChannels)
        throw file.unsupported("z_dim", "the length of `latents_mean` and `latents_std`");
    for (size_t level = 1; level < multipliers.size(); ++level)
        if (const int64_t finer = multipliers[level - 1];
            multipliers[level] != finer && multipliers[level] != 2 * finer)
            throw file.unsupported("dim_mult", "numbers that stay or double");
    if (multipliers.front() != 1)
        throw file.unsupported("dim_mult", "numbers that start at 1");
}

WanVae::Block::Block(const Weights& weights, int64_t in, int64_t out)
    : m_firstGamma(readGamma(weights / "norm1", in)), m_first(weights / "conv1", in, out),
      m_secondGamma(readGamma(weights / "norm2", out)), m_second(weights / "conv2", out, out) {
    if (in != out)
        m_shortcut.emplace(weights / "conv_shortcut", in, out, pointwise);
}

at::Tensor WanVae::Block::operator()(const at::Tensor& image) const {
    at::Tensor hidden = m_first(at::silu(channelNorm(image, m_firstGamma)));
    hidden = at::silu(channelNorm(hidden, m_secondGamma));
    hidden = m_second(hidden);
    return hidden + (m_shortcut ? (*m_shortcut)(image) : image);
}

WanVae::Middle::Middle(const Weights& weights, int64_t channels)
    : m_before(weights / "resnets.0", channels, channels),
      m_gamma((weights / "attentions.0.norm.gamma").constant({channels, 1, 1}).flatten()),
      m_queryKeyValue(weights / "attentions.0.to_qkv", channels, 3 * channels, pointwise),
      m_out(weights / "attentions.0.proj", channels, channels, pointwise),
      m_after(weights / "resnets.1", channels, channels) {}

at::Tensor WanVae::Middle::operator()(const at::Tensor& input) const {
    const at::Tensor image = runBlock(m_before, input);
    const Tensors qkv = toTokens(m_queryKeyValue(channelNorm(image, m_gamma))).chunk(3, 2);
    return runBlock(m_after, image + m_out(toImage(attention(qkv[0], qkv[1], qkv[2], 1), image)));
}

WanVae::WanVae(const Weights& weights, const WanVaeConfig& config)
    : m_isResidual(config.isResidual), m_pixelChannels(config.pixelChannels),
      m_encoder(readEncoder(weights / "encoder", config)), m_decoder(readDecoder(weights / "decoder", config)),
      m_quantConv(weights / "quant_conv", 2 * config.latentChannels, 2 * config.latentChannels, pointwise),
      m_postQuantConv(weights / "post_quant_conv", config.latentChannels, config.latentChannels, pointwise),
      m_means(at::tensor(config.means).view({-1, 1, 1}).to(m_encoder.gammaOut.options())),
      m_deviations(at::tensor(config.deviations).view({-1, 1, 1}).to(m_means.options())) {}

// Without shortcuts, its blocks and resamplers are one flat list.
WanVae::Half WanVae::readEncoder(const Weights& weights, const WanVaeConfig& config) {
    std::vector<Level> levels;
    int64_t channels = config.encoderWidth;
    size_t flatIndex = 0;
    for (size_t index = 0; index < config.multipliers.size(); ++index) {
        const int64_t width = config.encoderWidth * config.multipliers[index];
        const auto next = [&](const std::string& nestedName) {
            return config.isResidual ? weights / "down_blocks" / index / nestedName
                                     : weights / "down_blocks" / flatIndex++;
        };
        Level& level = levels.emplace_back();
        for (int64_t block = 0; block < config.resnets; ++block)
            level.blocks.emplace_back(next(concat("resnets.", block)), std::exchange(channels, width), width);
        if (index == config.halvesFrames.size())
            break;
        const Weights resampler = next("downsampler");
        level.resampler.emplace(resampler / "resample.1", width, width, Kernel{.stride = 2, .padding = 0});
        level.frames = config.halvesFrames[index] ? 2 : 1;
        (resampler / "time_conv").ignore();
    }
    return {.convIn = {weights / "conv_in", config.pixelChannels, config.encoderWidth},
            .levels = std::move(levels),
            .middle = {weights / "mid_block", channels},
            .gammaOut = readGamma(weights / "norm_out", channels),
            .convOut = {weights / "conv_out", channels, 2 * config.latentChannels}};
}

// Without shortcuts, each upsampler halves the channels.
WanVae::Half WanVae::readDecoder(const Weights& weights, const WanVaeConfig& config) {
    const int64_t widest = config.decoderWidth * config.multipliers.back();
    std::vector<Level> levels;
    int64_t channels = widest;
    for (size_t index = config.multipliers.size(); index-- > 0;) {
        const int64_t width = config.decoderWidth * config.multipliers[index];
        const Weights own = weights / "up_blocks" / levels.size();
        Level& level = levels.emplace_back();
        for (int64_t block = 0; block <= config.resnets; ++block)
            level.blocks.emplace_back(own / "resnets" / block, std::exchange(channels, width), width);
        if (index == 0)
            break;
        const Weights resampler = own / (config.isResidual ? "upsampler" : "upsamplers.0");
        channels = config.isResidual ? width : width / 2;
        level.resampler.emplace(resampler / "resample.1", width, channels);
        level.frames = config.halvesFrames[index - 1] ? 2 : 1;
        (resampler / "time_conv").ignore();
    }
    return {.convIn = {weights / "conv_in", config.latentChannels, widest},
            .levels = std::move(levels),
            .middle = {weights / "mid_block", widest},
            .gammaOut = readGamma(weights / "norm_out", channels),
            .convOut = {weights / "conv_out", channels, config.pixelChannels}};
}

at::Tensor WanVae::encode(const at::Tensor& pixels) const {
    const bool lacksAlpha = pixels.size(1) < m_pixelChannels;
    at::Tensor hidden = m_encoder.convIn(lacksAlpha ? at::constant_pad_nd(pixels, {0, 0, 0, 0, 0, 1}, 1) : pixels);
    for (const Level& level : m_encoder.levels) {
        const at::Tensor input = m_isResidual ? hidden : at::Tensor();
        for (const Block& block : level.blocks)
            hidden = runBlock(block, hidden);
        if (level.resampler)
            hidden = (*level.resampler)(at::pad(hidden, {0, 1, 0, 1})); // Right and bottom only.
        if (m_isResidual)
            hidden = hidden + averagedDown(input, hidden, level.frames);
    }
    hidden = m_encoder.convOut(at::silu(channelNorm(m_encoder.middle(hidden), m_encoder.gammaOut)));
    return (m_quantConv(hidden).chunk(2, 1)[0] - m_means) / m_deviations; // The other half is log-variances.
}

at::Tensor WanVae::decode(const at::Tensor& latents) const {
    at::Tensor hidden = m_decoder.middle(m_decoder.convIn(m_postQuantConv(latents * m_deviations + m_means)));
    for (const Level& level : m_decoder.levels) {
        const at::Tensor input = m_isResidual && level.resampler ? hidden : at::Tensor();
        for (const Block& block : level.blocks)
            hidden = runBlock(block, hidden);
        if (level.resampler)
            hidden = (*level.resampler)(upsampleNearest(hidden, {2 * hidden.size(2), 2 * hidden.size(3)}));
        if (input.defined())
            hidden = hidden + duplicatedUp(input, hidden.size(1), level.frames);
    }
    return m_decoder.convOut(at::silu(channelNorm(hidden, m_decoder.gammaOut)));
}

} // namespace burnish
