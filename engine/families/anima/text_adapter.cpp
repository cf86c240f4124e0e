#include "families/anima/text_adapter.h"

#include "compute/attention.h"

namespace burnish {
namespace {

constexpr double textAdapterEpsilon = 1e-6;

} // namespace

TextAdapterConfig::TextAdapterConfig(const ConfigFile& file)
    : vocabularySize(file.count("target_vocab_size", 32128)), sourceWidth(file.count("source_dim", 1024)),
      outWidth(file.count("target_dim", 1024)), width(file.count("model_dim", 1024)),
      hiddenWidth(file.multipleOf(width, "mlp_ratio", 4)), blocks(file.count("num_layers", 6)),
      heads(file.divisor("num_attention_heads", 16, width / 2)), // RoPE takes pairs.
      minLength(file.count("min_sequence_length", 512)) {
    file.requireDefaults(R"({"use_self_attention": true, "use_layer_norm": false})");
}

TextAdapter::Attention::Attention(const Weights& weights, const TextAdapterConfig& config, int64_t contextWidth)
    : m_query(weights / "q_proj", config.width, config.width, Bias::Absent),
      m_key(weights / "k_proj", contextWidth, config.width, Bias::Absent),
      m_value(weights / "v_proj", contextWidth, config.width, Bias::Absent),
      m_queryNorm(weights / "q_norm", config.width / config.heads, textAdapterEpsilon, RopeLayout::RotateHalf),
      m_keyNorm(weights / "k_norm", config.width / config.heads, textAdapterEpsilon, RopeLayout::RotateHalf),
      m_out(weights / "o_proj", config.width, config.width, Bias::Absent), m_heads(config.heads) {}

at::Tensor TextAdapter::Attention::operator()(const at::Tensor& tokens, const at::Tensor& rope,
                                              const at::Tensor& context, const at::Tensor& contextRope) const {
    return m_out(attention(m_queryNorm(m_query(tokens), rope), m_keyNorm(m_key(context), contextRope), m_value(context),
                           m_heads));
}

TextAdapter::Block::Block(const Weights& weights, const TextAdapterConfig& config)
    : m_selfNorm(weights / "norm_self_attn", config.width, textAdapterEpsilon),
      m_self(weights / "self_attn", config, config.width),
      m_crossNorm(weights / "norm_cross_attn", config.width, textAdapterEpsilon),
      m_cross(weights / "cross_attn", config, config.sourceWidth),
      m_mlpNorm(weights / "norm_mlp", config.width, textAdapterEpsilon),
      m_mlpIn(weights / "mlp.0", config.width, config.hiddenWidth),
      m_mlpOut(weights / "mlp.2", config.hiddenWidth, config.width) {}

at::Tensor TextAdapter::Block::operator()(const at::Tensor& input, const at::Tensor& rope, const at::Tensor& states,
                                          const at::Tensor& statesRope) const {
    const at::Tensor normed = m_selfNorm(input);
    at::Tensor tokens = input + m_self(normed, rope, normed, rope);
    // With the alias, gradient checkpointing sums gradients in the same order.
    tokens = tokens + m_cross(m_crossNorm(tokens), rope, states.alias(), statesRope);
    return tokens + m_mlpOut(at::gelu(m_mlpIn(m_mlpNorm(tokens))));
}

TextAdapter::TextAdapter(const Weights& weights, const TextAdapterConfig& config)
    : m_config(config), m_tokens(weights / "embed", config.vocabularySize, config.outWidth),
      m_out(weights / "out_proj", config.width, config.outWidth),
      m_lastNorm(weights / "norm", config.outWidth, textAdapterEpsilon) {
    if (config.width != config.outWidth)
        m_in.emplace(weights / "in_proj", config.outWidth, config.width);
    for (int64_t index = 0; index < config.blocks; ++index)
        m_blocks.emplace_back(weights / "blocks" / index, config);
    (weights / "rotary_emb").ignore();
}

at::Tensor TextAdapter::operator()(const at::Tensor& ids, const at::Tensor& states) const {
    const auto ropeFor = [&](int64_t length) {
        return ropeTable(gridPositions({{length}}, ids.device()), {m_config.width / m_config.heads}, 10'000);
    };
    const at::Tensor rope = ropeFor(ids.size(1));
    const at::Tensor statesRope = ropeFor(states.size(1));
    at::Tensor tokens = m_in ? (*m_in)(m_tokens(ids)).to(at::kFloat) : m_tokens(ids);
    for (const Block& block : m_blocks)
        tokens = runBlock(block, tokens, rope, states, statesRope);
    return at::constant_pad_nd(m_lastNorm(m_out(tokens)),
                               {0, 0, 0, std::max<int64_t>(0, m_config.minLength - ids.size(1))});
}

} // namespace burnish
