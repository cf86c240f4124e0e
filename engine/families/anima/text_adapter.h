#pragma once

#include "nn/networks/position_embeddings.h"

namespace burnish {

// Of diffusers' AnimaTextConditioner.
struct TextAdapterConfig {
    explicit TextAdapterConfig(const ConfigFile& file);

    int64_t vocabularySize; // T5's.
    int64_t sourceWidth;    // Of Qwen's states.
    int64_t outWidth;
    int64_t width;
    int64_t hiddenWidth;
    int64_t blocks;
    int64_t heads;
    int64_t minLength; // Its output is filled to this with zeros, which the transformer attends to.
};

// Anima's LLM adapter, which stands in for the T5 that Cosmos was trained with: it embeds a caption's T5 tokens, and
// attends to Qwen's states of the same caption.
class TextAdapter {
public:
    TextAdapter(const Weights& weights, const TextAdapterConfig& config);

    // [1, length] and [1, Qwen's length, sourceWidth] -> [1, at least minLength, outWidth]
    at::Tensor operator()(const at::Tensor& ids, const at::Tensor& states) const;

private:
    class Attention {
    public:
        Attention(const Weights& weights, const TextAdapterConfig& config, int64_t contextWidth);
        at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& rope, const at::Tensor& context,
                              const at::Tensor& contextRope) const;

    private:
        Linear m_query;
        Linear m_key;
        Linear m_value;
        QkNormRope m_queryNorm;
        QkNormRope m_keyNorm;
        Linear m_out;
        int64_t m_heads;
    };

    class Block {
    public:
        Block(const Weights& weights, const TextAdapterConfig& config);
        at::Tensor operator()(const at::Tensor& input, const at::Tensor& rope, const at::Tensor& states,
                              const at::Tensor& statesRope) const;

    private:
        RmsNorm m_selfNorm;
        Attention m_self;
        RmsNorm m_crossNorm;
        Attention m_cross;
        RmsNorm m_mlpNorm;
        Linear m_mlpIn;
        Linear m_mlpOut;
    };

    TextAdapterConfig m_config;
    Embedding m_tokens;
    std::optional<Linear> m_in;
    std::vector<Block> m_blocks;
    Linear m_out;
    RmsNorm m_lastNorm;
};

} // namespace burnish
