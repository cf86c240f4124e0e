#pragma once

#include "formats/config_file.h"
#include "nn/layers.h"

namespace burnish {

struct WanVaeConfig {
    explicit WanVaeConfig(const ConfigFile& file);

    int64_t pixelsPerLatent() const { return int64_t{1} << (multipliers.size() - 1); } // Along one side.

    bool isResidual;       // Wan 2.2's kind, with a shortcut around each level.
    int64_t pixelChannels; // 4 with alpha.
    int64_t latentChannels;
    int64_t encoderWidth; // A level's channels are these two times its multiplier, the finest level first.
    int64_t decoderWidth;
    std::vector<int64_t> multipliers;
    int64_t resnets;                // In each level of the encoder; the decoder has one more.
    std::vector<bool> halvesFrames; // After each level but the last.
    std::vector<double> means;      // These two are of each latent channel.
    std::vector<double> deviations;
};

// The causal video VAE of Wan (Wan Team 2025) on a still image, where its convolutions are 2-D: diffusers'
// AutoencoderKLQwenImage and AutoencoderKLQwenImage21. Latents are scaled as the denoiser sees them.
class WanVae {
public:
    WanVae(const Weights& weights, const WanVaeConfig& config);

    // [batch, 3 or pixelChannels, height, width] -> [batch, latentChannels, ...]: the mean of the posterior.
    at::Tensor encode(const at::Tensor& pixels) const;
    at::Tensor decode(const at::Tensor& latents) const;

private:
    class Block {
    public:
        Block(const Weights& weights, int64_t in, int64_t out);
        at::Tensor operator()(const at::Tensor& image) const;

    private:
        at::Tensor m_firstGamma;
        Conv m_first;
        at::Tensor m_secondGamma;
        Conv m_second;
        std::optional<Conv> m_shortcut;
    };

    class Middle {
    public:
        Middle(const Weights& weights, int64_t channels);
        at::Tensor operator()(const at::Tensor& input) const;

    private:
        Block m_before;
        at::Tensor m_gamma;
        Conv m_queryKeyValue;
        Conv m_out;
        Block m_after;
    };

    struct Level {
        std::vector<Block> blocks;
        std::optional<Conv> resampler;
        int64_t frames = 1; // 2 where a video would be resampled in time too, which the shortcut still shows.
    };

    // The encoder and the decoder have the same parts, in another order.
    struct Half {
        Conv convIn;
        std::vector<Level> levels;
        Middle middle;
        at::Tensor gammaOut;
        Conv convOut;
    };

    static Half readEncoder(const Weights& weights, const WanVaeConfig& config);
    static Half readDecoder(const Weights& weights, const WanVaeConfig& config);

    bool m_isResidual;
    int64_t m_pixelChannels;
    Half m_encoder;
    Half m_decoder;
    Conv m_quantConv;
    Conv m_postQuantConv;
    at::Tensor m_means; // These two are [latentChannels, 1, 1].
    at::Tensor m_deviations;
};

} // namespace burnish
