#pragma once

#include "formats/config_file.h"
#include "models/networks/resnet.h"
#include "models/networks/transformer.h"

namespace burnish {

struct VaeConfig {
    explicit VaeConfig(const ConfigFile& file);

    int64_t pixelsPerLatent() const { return int64_t{1} << (channels.size() - 1); } // Along one side.

    std::vector<int64_t> channels; // For each level, the finest first.
    int64_t resnets;               // In each level of the encoder; the decoder has one more.
    int64_t latentChannels;
    Grouping grouping;
    double scalingFactor;
};

// diffusers' AutoencoderKL. Latents are scaled as the denoiser sees them.
class Vae {
public:
    Vae(const Weights& weights, const VaeConfig& config);

    // [batch, 3, height, width] -> [batch, latentChannels, ...]: the means of the distribution. A draw from it
    // would only add noise that no denoiser can learn.
    at::Tensor encode(const at::Tensor& pixels) const;
    at::Tensor decode(const at::Tensor& latents) const;

private:
    class Middle {
    public:
        Middle(const Weights& weights, int64_t channels, Grouping grouping);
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
    Conv m_quantConv;
    Conv m_postQuantConv;
    Half m_decoder;
    double m_scalingFactor;
};

} // namespace burnish
