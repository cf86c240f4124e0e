#pragma once

#include "formats/config_file.h"
#include "nn/networks/resnet.h"
#include "nn/networks/unet_attention.h"

namespace burnish {

struct VaeConfig {
    explicit VaeConfig(const ConfigFile& file);

    // Along one side.
    int64_t pixelsPerLatent() const { return int64_t{patchEpsilon ? 2 : 1} << (channels.size() - 1); }

    std::vector<int64_t> channels; // For each level, the finest first.
    int64_t resnets;               // In each level of the encoder; the decoder has one more.
    std::vector<int64_t> decoderChannels;
    int64_t ownChannels;    // Those of its encoder and decoder.
    int64_t latentChannels; // Those that the denoiser sees.
    GroupNormConfig normConfig;
    double scalingFactor;
    double shiftFactor;
    bool hasQuantConv;
    bool hasPostQuantConv;
    // FLUX.2's latents are patches of 2 x 2, normalised by a stored batch norm. This is its epsilon.
    std::optional<double> patchEpsilon;
};

// diffusers' AutoencoderKL and AutoencoderKLFlux2. Latents are scaled as the denoiser sees them.
class Vae {
public:
    Vae(const Weights& weights, const VaeConfig& config);

    // [batch, 3, height, width] -> [batch, latentChannels, ...]: the mean of the posterior. Sampling from it would only
    // add noise that no denoiser can learn.
    at::Tensor encode(const at::Tensor& pixels) const;
    at::Tensor decode(const at::Tensor& latents) const;

private:
    class Middle {
    public:
        Middle(const Weights& weights, int64_t channels, GroupNormConfig normConfig);
        at::Tensor operator()(const at::Tensor& image) const;

    private:
        Resnet m_before;
        PixelAttention m_attention;
        Resnet m_after;
    };

    struct Level {
        std::vector<Resnet> resnets;
        std::optional<Conv> resampler;
    };

    // The encoder and the decoder have the same parts, in another order.
    struct Half {
        Conv convIn;
        std::vector<Level> levels;
        Middle middle;
        GroupNorm normOut;
        Conv convOut;
    };

    enum class Direction : std::uint8_t { Down, Up };

    static Half readHalf(const Weights& weights, const VaeConfig& config, Direction direction);

    Half m_encoder;
    Half m_decoder;
    std::optional<Conv> m_quantConv;
    std::optional<Conv> m_postQuantConv;
    double m_scalingFactor;
    double m_shiftFactor;
    at::Tensor m_patchMeans; // These two are [latentChannels, 1, 1], or undefined.
    at::Tensor m_patchDeviations;
};

} // namespace burnish
