#pragma once

#include "families/components/clip_encoder.h"
#include "models/family_base.h"
#include "nn/networks/autoencoder.h"
#include "nn/networks/unet.h"

#include <deque>

namespace burnish {

// Stable Diffusion 1.x and 2.x, and what SDXL shares with them.
class StableDiffusion : public FamilyBase {
public:
    // `schedulerOverrides` are those that diffusers' pipeline applies to the scheduler's config.
    StableDiffusion(Pipeline files, const ModelSettings& settings, at::Device device,
                    const nlohmann::json& schedulerOverrides);

    const ModelInfo& info() const override { return m_info; }
    const NoiseSchedule& schedule() const override { return m_schedule; }
    std::string cacheKey(Role role) const override;

    int64_t countTokens(const std::string& text) const override;
    Conditioning encodeText(const std::vector<std::string>& texts) const override;
    at::Tensor encodeImages(const at::Tensor& pixels) const override { return m_vae.network().encode(pixels); }
    at::Tensor decodeLatents(const at::Tensor& latents) const override { return m_vae.network().decode(latents); }

    at::Tensor predict(const at::Tensor& noisy, const at::Tensor& times,
                       const Conditioning& conditioning) const override {
        return m_unet.network()(noisy, times, conditioning);
    }
    at::Tensor predictWithGuidance(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& prompt,
                                   const Conditioning& negative, double guidance) const override;

protected:
    int64_t chunksFor(const std::vector<std::string>& texts) const;
    const std::deque<ClipEncoder>& encoders() const { return m_textEncoders; }
    int64_t clipSkip() const { return m_clipSkip; }

private:
    void requireMatchingParts() const;

    int64_t m_clipSkip;
    NetworkComponent<Unet, UnetConfig> m_unet;
    NetworkComponent<Autoencoder, AutoencoderConfig> m_vae;
    std::deque<ClipEncoder> m_textEncoders;
    DiscreteSchedule m_schedule;
    ModelInfo m_info;
};

} // namespace burnish
