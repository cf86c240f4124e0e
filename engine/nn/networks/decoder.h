#pragma once

#include "formats/config_file.h"
#include "nn/networks/position_embeddings.h"

// The decoder of Llama (Touvron et al. 2023) and of Qwen3 (Yang et al. 2025), which adds QK norm.
namespace burnish {

// Of a language model, or of that inside a vision-language model.
struct DecoderConfig {
    explicit DecoderConfig(const ConfigFile& stored);

    // [length, axes] -> [2, length, 1, pairs]. With several axes, the pairs take them in turn (interleaved M-RoPE),
    // until the later axes have had their share.
    at::Tensor ropeAt(const at::Tensor& positions) const;

    int64_t vocabularySize;
    int64_t width;
    int64_t hiddenWidth;
    int64_t layers;
    int64_t heads;
    int64_t kvHeads;
    int64_t headDim;
    double normEpsilon;
    double ropeTheta;
    bool hasQkNorm;
    std::vector<int64_t> ropeSections; // M-RoPE's: how many of a head's pairs follow each axis.
};

class DecoderBlock {
public:
    // Takes the queries, and the fewer heads of keys and values: [batch, length, its heads * headDim], after RoPE.
    using Attention =
        std::function<at::Tensor(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value)>;

    DecoderBlock(const Weights& weights, const DecoderConfig& config);

    // [batch, length, width] -> the same. `mask` is added to attention's scores. Without one, it is causal.
    at::Tensor operator()(const at::Tensor& input, const at::Tensor& rope, const at::Tensor& mask = {}) const;
    at::Tensor forward(const at::Tensor& input, const at::Tensor& rope, const Attention& attend) const;
    at::Tensor causalAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value) const;

private:
    at::Tensor rotate(const at::Tensor& tokens, const std::optional<QkNormRope>& norm, const at::Tensor& rope) const;

    RmsNorm m_attentionNorm;
    Linear m_query;
    Linear m_key;
    Linear m_value;
    Linear m_out;
    std::optional<QkNormRope> m_queryNorm;
    std::optional<QkNormRope> m_keyNorm;
    RmsNorm m_mlpNorm;
    Linear m_gate;
    Linear m_mlpIn;
    Linear m_mlpOut;
    int64_t m_heads;
    int64_t m_headDim;
};

} // namespace burnish
