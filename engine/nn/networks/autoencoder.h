#pragma once

#include "nn/networks/tiny_autoencoder.h"
#include "nn/networks/vae.h"
#include "nn/networks/wan_vae.h"

// A pipeline's `vae`, of whichever class its config names. The loader has checked that its family takes that class.
namespace burnish {

struct AutoencoderConfig {
    explicit AutoencoderConfig(const ConfigFile& file) : own(read(file)) {}

    int64_t pixelsPerLatent() const {
        return std::visit([](const auto& each) { return each.pixelsPerLatent(); }, own);
    }

    int64_t latentChannels() const {
        return std::visit([](const auto& each) { return each.latentChannels; }, own);
    }

    bool hasAlpha() const {
        const auto* wan = std::get_if<WanVaeConfig>(&own);
        return wan != nullptr && wan->pixelChannels == 4;
    }

    std::variant<VaeConfig, TinyAutoencoderConfig, WanVaeConfig> own;

private:
    static decltype(own) read(const ConfigFile& file) {
        const std::string name = file.text("_class_name", "AutoencoderKL");
        if (name == "AutoencoderTiny")
            return TinyAutoencoderConfig(file);
        if (name == "AutoencoderKLWan" || name.starts_with("AutoencoderKLQwenImage"))
            return WanVaeConfig(file);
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
    using Network = std::variant<Vae, TinyAutoencoder, WanVae>;

    static Network read(const Weights& weights, const AutoencoderConfig& config) {
        if (const auto* tiny = std::get_if<TinyAutoencoderConfig>(&config.own))
            return TinyAutoencoder(weights, *tiny);
        if (const auto* wan = std::get_if<WanVaeConfig>(&config.own))
            return WanVae(weights, *wan);
        return Vae(weights, std::get<VaeConfig>(config.own));
    }

    Network m_network;
};

} // namespace burnish
