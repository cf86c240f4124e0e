#pragma once

#include "nn/networks/tiny_autoencoder.h"
#include "nn/networks/vae.h"

// A pipeline's `vae`, of whichever class its config names.
namespace burnish {

struct AutoencoderConfig {
    explicit AutoencoderConfig(const ConfigFile& file) : own(read(file)) {}

    int64_t pixelsPerLatent() const {
        return std::visit([](const auto& each) { return each.pixelsPerLatent(); }, own);
    }

    int64_t latentChannels() const {
        return std::visit([](const auto& each) { return each.latentChannels; }, own);
    }

    std::variant<VaeConfig, TinyAutoencoderConfig> own;

private:
    static decltype(own) read(const ConfigFile& file) {
        if (file.choice("_class_name", "AutoencoderKL", {"AutoencoderKL", "AutoencoderKLFlux2", "AutoencoderTiny"}) ==
            "AutoencoderTiny")
            return TinyAutoencoderConfig(file);
        return VaeConfig(file);
    }
};

class Autoencoder {
public:
    Autoencoder(const Weights& weights, const AutoencoderConfig& config) : m_network(read(weights, config)) {}

    at::Tensor encode(const at::Tensor& pixels) const {
        return std::visit([&](const auto& each) { return each.encode(pixels); }, m_network);
    }

    at::Tensor decode(const at::Tensor& latents) const {
        return std::visit([&](const auto& each) { return each.decode(latents); }, m_network);
    }

private:
    using Network = std::variant<Vae, TinyAutoencoder>;

    static Network read(const Weights& weights, const AutoencoderConfig& config) {
        if (const auto* tiny = std::get_if<TinyAutoencoderConfig>(&config.own))
            return TinyAutoencoder(weights, *tiny);
        return Vae(weights, std::get<VaeConfig>(config.own));
    }

    Network m_network;
};

} // namespace burnish
