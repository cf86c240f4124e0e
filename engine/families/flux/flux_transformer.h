#pragma once

#include "families/flux/flux_blocks.h"
#include "nn/networks/position_embeddings.h"

namespace burnish {

// The denoiser of FLUX.1 and FLUX.2.
class FluxTransformer {
public:
    FluxTransformer(const Weights& weights, const FluxConfig& config);

    // [batch, channels, rows, columns], [batch] -> the shape of the patches. `conditioning` holds "text" [batch,
    // length, textWidth], and for FLUX.1 "pooled" [batch, pooledWidth]. Only a model that embeds `guidance` reads it.
    at::Tensor operator()(const at::Tensor& patches, const at::Tensor& times, const NamedTensors& conditioning,
                          double guidance) const;

private:
    at::Tensor computeTimeEmbedding(const at::Tensor& times, const NamedTensors& conditioning, double guidance) const;
    // `sides` is the token grid's size along each RoPE axis.
    at::Tensor ropeForGrid(const Shape& sides, at::Device device) const;

    FluxConfig m_config;
    Linear m_imageIn;
    Linear m_textIn;
    EmbeddingMlp m_time;
    std::optional<EmbeddingMlp> m_guidance;
    std::optional<EmbeddingMlp> m_pooled;
    std::vector<Linear> m_modulations; // FLUX.2's: for the text and the image in double blocks, and for single ones.
    std::vector<DoubleBlock> m_doubleBlocks;
    std::vector<SingleBlock> m_singleBlocks;
    Linear m_lastModulation;
    Linear m_out;
};

} // namespace burnish
