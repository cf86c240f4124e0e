#pragma once

#include "models/networks/resnet.h"
#include "models/networks/unet_config.h"

namespace burnish {

// The denoiser of Stable Diffusion: diffusers' UNet2DConditionModel.
class Unet {
public:
    Unet(const Weights& weights, const UnetConfig& config);

    static std::string olderName(const std::string& name) { return name; }

    // [batch, in, height, width], [batch], [batch, length, textWidth] -> [batch, out, height, width]
    at::Tensor operator()(const at::Tensor& latents, const at::Tensor& times, const at::Tensor& text) const;

private:
    struct Stage {
        Resnet resnet;
        std::optional<SpatialTransformer> attention;

        at::Tensor operator()(const at::Tensor& image, const at::Tensor& time, const at::Tensor& text) const;
    };

    struct Block {
        std::vector<Stage> stages;
        std::optional<Conv> resampler;
    };

    void addStage(Block& block, const Weights& weights, int64_t in, const UnetLevel& level, bool attends) const;
    at::Tensor embedTimes(const at::Tensor& times) const;

    UnetConfig m_config;
    Linear m_time1;
    Linear m_time2;
    Conv m_convIn;
    std::vector<Block> m_down;
    Block m_middle;
    std::vector<Block> m_up;
    GroupNorm m_normOut;
    Conv m_convOut;
};

} // namespace burnish
