#include "nn/networks/tiny_autoencoder.h"

namespace burnish {
namespace {

class Block {
public:
    Block(const Weights& weights, int64_t width)
        : m_first(weights / "conv.0", width, width), m_second(weights / "conv.2", width, width),
          m_third(weights / "conv.4", width, width) {}

    at::Tensor operator()(const at::Tensor& image) const {
        return traceableRelu(image + m_third(traceableRelu(m_second(traceableRelu(m_first(image))))));
    }

private:
    Conv m_first;
    Conv m_second;
    Conv m_third;
};

at::Tensor upsample2x(const at::Tensor& image) {
    return upsampleNearest(image, {2 * image.size(2), 2 * image.size(3)});
}

} // namespace

TinyAutoencoderConfig::TinyAutoencoderConfig(const ConfigFile& file)
    : width(file.counts("encoder_block_out_channels").front()),
      encoderBlocks(file.counts("num_encoder_blocks", ConfigFile::Zero::Allowed)),
      decoderBlocks(file.counts("num_decoder_blocks", ConfigFile::Zero::Allowed)),
      latentChannels(file.count("latent_channels", 4)), scalingFactor(file.number("scaling_factor", 1)) {
    file.requireDefaults(R"({
        "act_fn": "relu", "in_channels": 3, "out_channels": 3, "shift_factor": 0, "upsample_fn": "nearest",
        "upsampling_scaling_factor": 2
    })");
    for (const char* key : {"encoder_block_out_channels", "decoder_block_out_channels"})
        if (file.counts(key) != std::vector(encoderBlocks.size(), width))
            throw file.unsupported(key, "one width, repeated for each level");
    if (decoderBlocks.size() != encoderBlocks.size())
        throw file.unsupported("num_decoder_blocks", "as many levels as the encoder has");
    if (scalingFactor <= 0)
        throw file.unsupported("scaling_factor", "a positive number");
}

TinyAutoencoder::TinyAutoencoder(const Weights& weights, const TinyAutoencoderConfig& config)
    : m_encoder(readEncoder(weights / "encoder.layers", config)),
      m_decoder(readDecoder(weights / "decoder.layers", config)), m_scalingFactor(config.scalingFactor) {}

TinyAutoencoder::Layers TinyAutoencoder::readEncoder(const Weights& weights, const TinyAutoencoderConfig& config) {
    const int64_t width = config.width;
    Layers layers;
    const auto next = [&] { return weights / layers.size(); };
    for (const int64_t blocks : config.encoderBlocks) {
        layers.emplace_back(layers.empty() ? Conv(next(), 3, width)
                                           : Conv(next(), width, width, {.stride = 2}, Bias::Absent));
        for (int64_t index = 0; index < blocks; ++index)
            layers.emplace_back(Block(next(), width));
    }
    layers.emplace_back(Conv(next(), width, config.latentChannels));
    return layers;
}

TinyAutoencoder::Layers TinyAutoencoder::readDecoder(const Weights& weights, const TinyAutoencoderConfig& config) {
    const int64_t width = config.width;
    Layers layers;
    const auto next = [&] { return weights / layers.size(); };
    layers.emplace_back(Conv(next(), config.latentChannels, width));
    layers.emplace_back(traceableRelu);
    for (size_t level = 0; level < config.decoderBlocks.size(); ++level) {
        if (level > 0) {
            layers.emplace_back(upsample2x);
            layers.emplace_back(Conv(next(), width, width, {}, Bias::Absent));
        }
        for (int64_t index = 0; index < config.decoderBlocks[level]; ++index)
            layers.emplace_back(Block(next(), width));
    }
    layers.emplace_back(Conv(next(), width, 3));
    return layers;
}

at::Tensor TinyAutoencoder::run(const Layers& layers, at::Tensor hidden) {
    for (const auto& layer : layers)
        hidden = runBlock(layer, hidden);
    return hidden;
}

// Inside, images are in [0, 1].
at::Tensor TinyAutoencoder::encode(const at::Tensor& pixels) const {
    return run(m_encoder, (pixels + 1) / 2) * m_scalingFactor;
}

at::Tensor TinyAutoencoder::decode(const at::Tensor& latents) const {
    return run(m_decoder, 3 * at::tanh(latents / m_scalingFactor / 3)) * 2 - 1;
}

} // namespace burnish
