#include "nn/networks/clip.h"

#include "compute/attention.h"
#include "core/text.h"

namespace burnish {

ClipConfig::ClipConfig(const ConfigFile& file, bool pools)
    : vocabularySize(file.count("vocab_size", 49408)), positions(file.count("max_position_embeddings", 77)),
      width(file.count("hidden_size", 512)), hiddenWidth(file.count("intermediate_size", 2048)),
      layers(file.count("num_hidden_layers", 12)), heads(file.divisor("num_attention_heads", 8, width)),
      normEpsilon(file.number("layer_norm_eps", 1e-5)),
      quickGelu(file.choice("hidden_act", "quick_gelu", {"quick_gelu", "gelu"}) == "quick_gelu"),
      pooledWidth(pools ? file.count("projection_dim", 512) : 0) {
    file.requireDefaults(R"({"model_type": "clip_text_model", "attention_dropout": 0, "use_attention_mask": false})");
}

ClipTextEncoder::Block::Block(const Weights& weights, const ClipConfig& config)
    : m_norm1(weights / "layer_norm1", config.width, config.normEpsilon),
      m_queryKeyValue({{weights / "self_attn.q_proj", config.width, config.width},
                       {weights / "self_attn.k_proj", config.width, config.width},
                       {weights / "self_attn.v_proj", config.width, config.width}}),
      m_out(weights / "self_attn.out_proj", config.width, config.width),
      m_norm2(weights / "layer_norm2", config.width, config.normEpsilon),
      m_mlpIn(weights / "mlp.fc1", config.width, config.hiddenWidth),
      m_mlpOut(weights / "mlp.fc2", config.hiddenWidth, config.width), m_heads(config.heads),
      m_quickGelu(config.quickGelu) {}

at::Tensor ClipTextEncoder::Block::operator()(const at::Tensor& input) const {
    const Tensors qkv = m_queryKeyValue(m_norm1(input));
    const at::Tensor tokens = input + m_out(attention(qkv[0], qkv[1], qkv[2], m_heads, Mask::Causal));
    const at::Tensor hidden = m_mlpIn(m_norm2(tokens));
    return tokens + m_mlpOut(m_quickGelu ? hidden * at::sigmoid(1.702 * hidden) : at::gelu(hidden));
}

ClipTextEncoder::ClipTextEncoder(const Weights& weights, const ClipConfig& config)
    : m_tokens(weights / "embeddings.token_embedding", config.vocabularySize, config.width, config.tokenize),
      m_positions(weights / "embeddings.position_embedding", config.positions, config.width),
      m_finalNorm(weights / "final_layer_norm", config.width, config.normEpsilon) {
    for (int64_t index = 0; index < config.layers; ++index)
        m_blocks.emplace_back(weights / "encoder.layers" / index, config);
    if (config.pooledWidth > 0)
        m_projection.emplace(weights / "text_projection", config.width, config.pooledWidth, Bias::Absent);
}

at::Tensor ClipTextEncoder::operator()(const at::Tensor& ids, int64_t clipSkip) const {
    at::Tensor tokens = m_tokens(ids) + m_positions(at::arange(ids.size(1), ids.options()));
    for (size_t index = 0; index + clipSkip <= m_blocks.size(); ++index)
        tokens = runBlock(m_blocks[index], tokens);
    return tokens;
}

at::Tensor ClipTextEncoder::pooled(at::Tensor states, int64_t clipSkip, const at::Tensor& ends) const {
    for (size_t index = m_blocks.size() + 1 - clipSkip; index < m_blocks.size(); ++index)
        states = runBlock(m_blocks[index], states);
    const at::Tensor atEnds = m_finalNorm(states.take_along_dim(ends.view({-1, 1, 1}), 1).squeeze(1));
    return m_projection ? (*m_projection)(atEnds) : atEnds;
}

} // namespace burnish
