#pragma once

#include "families/flux/flux_blocks.h"
#include "models/flow_family.h"
#include "nn/networks/position_embeddings.h"

namespace burnish {

// The denoiser of FLUX.1 and FLUX.2.
class FluxTransformer {
public:
    FluxTransformer(const Weights& weights, const FluxConfig& config);

    // The conditioning holds "text" [batch, length, textWidth], and for FLUX.1 "pooled" [batch, pooledWidth].
    at::Tensor operator()(const FlowInputs& inputs) const;

private:
    at::Tensor computeTimeEmbedding(const FlowInputs& inputs) const;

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
