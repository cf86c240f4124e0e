#pragma once

#include "formats/config_file.h"
#include "nn/networks/position_embeddings.h"

// The decoder of Llama (Touvron et al. 2023) and of Qwen3 (Yang et al. 2025), which adds QK norm.
namespace burnish {

// Of a language model, or of that inside a vision-language model.
struct DecoderConfig {
    explicit DecoderConfig(const ConfigFile& stored);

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
    // These two are for its use as a text encoder.
    std::vector<int64_t> outputLayers;      // Whose hidden states are returned: ascending, and counted from 1.
    std::optional<int64_t> paddingPosition; // For RoPE. Without it, positions count on through the padding.
};

// With the keys of `text_config` and of RoPE's settings at the top, wherever a version of transformers has put them.
ConfigFile flattenDecoderConfig(const ConfigFile& stored);

class DecoderBlock {
public:
    // Takes the queries, and the fewer heads of keys and values: [batch, length, its heads * headDim], after RoPE.
    using Attention =
        std::function<at::Tensor(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value)>;

    DecoderBlock(const Weights& weights, const DecoderConfig& config);

    // [batch, length, width] -> the same. `mask` is added to attention's scores.
    at::Tensor operator()(const at::Tensor& input, const at::Tensor& rope, const at::Tensor& mask) const;
    at::Tensor forward(const at::Tensor& input, const at::Tensor& rope, const Attention& attend) const;
    // For grouped-query attention: gives keys or values as many heads as the queries have.
    at::Tensor repeatKvHeads(const at::Tensor& tokens) const;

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
