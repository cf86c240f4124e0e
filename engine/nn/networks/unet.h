#pragma once

#include "nn/networks/position_embeddings.h"
#include "nn/networks/resnet.h"
#include "nn/networks/unet_config.h"

namespace burnish {

// diffusers' UNet2DConditionModel, which is Stable Diffusion's denoiser, and UNet2DModel, which reads no text.
class Unet {
public:
    Unet(const Weights& weights, const UnetConfig& config);

    // [batch, in, height, width], [batch] -> [batch, out, height, width]. As the config calls for them, `conditioning`
    // holds "text" [batch, length, textWidth], "pooled" [batch, pooledWidth] and "frame" [batch, timeIdCount].
    at::Tensor operator()(const at::Tensor& latents, const at::Tensor& times, const NamedTensors& conditioning) const;

private:
    struct Stage {
        Resnet resnet;
        std::optional<SpatialTransformer> transformer; // At most one of these two.
        std::optional<PixelAttention> attention;

        at::Tensor operator()(const at::Tensor& image, const at::Tensor& time, const at::Tensor& text) const;
    };

    struct Block {
        std::vector<Stage> stages;
        std::optional<Conv> resampler;
    };

    void addStage(Block& block, const Weights& weights, int64_t in, const UnetLevel& level, bool hasAttention) const;
    at::Tensor embed(const at::Tensor& times, const NamedTensors& conditioning) const;

    UnetConfig m_config;
    EmbeddingMlp m_time;
    std::optional<EmbeddingMlp> m_addEmbedding;
    Conv m_convIn;
    std::vector<Block> m_down;
    Block m_middle;
    std::vector<Block> m_up;
    GroupNorm m_normOut;
    Conv m_convOut;
};

} // namespace burnish
