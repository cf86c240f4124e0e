#pragma once

#include "formats/config_file.h"
#include "nn/layers.h"

#include <functional>

namespace burnish {

struct TinyAutoencoderConfig {
    explicit TinyAutoencoderConfig(const ConfigFile& file);

    int64_t pixelsPerLatent() const { return int64_t{1} << (encoderBlocks.size() - 1); }

    int64_t width;
    std::vector<int64_t> encoderBlocks; // For each level, in the order that they run.
    std::vector<int64_t> decoderBlocks;
    int64_t latentChannels;
    double scalingFactor;
};

// TAESD (Bohan 2023): diffusers' AutoencoderTiny. Shapes are as for Vae.
class TinyAutoencoder {
public:
    TinyAutoencoder(const Weights& weights, const TinyAutoencoderConfig& config);

    at::Tensor encode(const at::Tensor& pixels) const;
    at::Tensor decode(const at::Tensor& latents) const;

private:
    // As in nn.Sequential, a layer's index is its name, so those without weights count too.
    using Layers = std::vector<std::function<at::Tensor(const at::Tensor&)>>;

    static Layers readEncoder(const Weights& weights, const TinyAutoencoderConfig& config);
    static Layers readDecoder(const Weights& weights, const TinyAutoencoderConfig& config);
    static at::Tensor run(const Layers& layers, at::Tensor hidden);

    Layers m_encoder;
    Layers m_decoder;
    double m_scalingFactor;
};

} // namespace burnish
