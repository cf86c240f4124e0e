#pragma once

#include "formats/config_file.h"
#include "nn/networks/position_embeddings.h"

namespace burnish {

// Of Qwen3, or of Qwen3-VL's language model. Without images, that one's three RoPE axes are equal.
struct Qwen3Config {
    explicit Qwen3Config(const ConfigFile& stored);

    int64_t vocabularySize;
    int64_t width;
    int64_t hiddenWidth;
    int64_t layers;
    int64_t heads;
    int64_t kvHeads;
    int64_t headDim;
    double normEpsilon;
    double ropeTheta;
    std::vector<int64_t> outputLayers;      // Whose hidden states are returned: ascending, and counted from 1.
    std::optional<int64_t> paddingPosition; // For RoPE. Without it, positions count on through the padding.
};

// Qwen3 (Yang et al. 2025) up to its last output layer. The later layers are not loaded.
class Qwen3Encoder {
public:
    Qwen3Encoder(const Weights& weights, const Qwen3Config& config);

    // [batch, length], and [batch] on the host -> [batch, length, outputLayers * width]. What lies past a text's own
    // length is padding, which nothing attends to.
    at::Tensor operator()(const at::Tensor& ids, const at::Tensor& lengths) const;

private:
    class Block {
    public:
        Block(const Weights& weights, const Qwen3Config& config);
        at::Tensor operator()(const at::Tensor& input, const at::Tensor& rope, const at::Tensor& mask) const;

    private:
        RmsNorm m_attentionNorm;
        Linear m_query;
        Linear m_key;
        Linear m_value;
        Linear m_out;
        QkNormRope m_queryNorm;
        QkNormRope m_keyNorm;
        RmsNorm m_mlpNorm;
        Linear m_gate;
        Linear m_mlpIn;
        Linear m_mlpOut;
        int64_t m_heads;
        int64_t m_headWidth;
    };

    Qwen3Config m_config;
    Embedding m_tokens;
    std::vector<Block> m_blocks;
};

} // namespace burnish
