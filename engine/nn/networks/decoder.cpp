#include "nn/networks/decoder.h"

#include "compute/attention.h"

#include <nlohmann/json.hpp>

namespace burnish {

DecoderConfig::DecoderConfig(const ConfigFile& stored) {
    // Each version of transformers puts RoPE's settings elsewhere.
    const ConfigFile file = stored.flattened("text_config").flattened("rope_scaling").flattened("rope_parameters");
    file.requireDefaults(R"({"hidden_act": "silu", "attention_bias": false, "attention_dropout": 0,
                             "use_sliding_window": false, "rope_type": "default", "type": "default"})");
    hasQkNorm = file.text("model_type", "") != "llama";
    vocabularySize = file.count("vocab_size", 151936);
    width = file.count("hidden_size", 4096);
    hiddenWidth = file.count("intermediate_size", 22016);
    layers = file.count("num_hidden_layers", 32);
    heads = file.count("num_attention_heads", 32);
    kvHeads = file.divisor("num_key_value_heads", 32, heads);
    headDim = file.count("head_dim", hasQkNorm ? 128 : width / heads);
    normEpsilon = file.number("rms_norm_eps", 1e-6);
    ropeTheta = file.number("rope_theta", hasQkNorm && file.values().contains("text_config") ? 500'000 : 10'000);
    if (headDim % 2 != 0)
        throw file.unsupported("head_dim", "an even number");
    ropeSections = {24, 20, 20};
    if (file.values().contains("mrope_section"))
        ropeSections = file.countPerLevel("mrope_section", 0, ropeSections.size());
}

at::Tensor DecoderConfig::ropeAt(const at::Tensor& positions) const {
    const auto tableOf = [&](int64_t axis) { return ropeTable(positions.narrow(1, axis, 1), {headDim}, ropeTheta); };
    at::Tensor table = tableOf(0);
    for (int64_t axis = 1, axes = positions.size(1); axis < axes; ++axis) {
        const int64_t end = axes * ropeSections.at(axis);
        table.slice(3, axis, end, axes).copy_(tableOf(axis).slice(3, axis, end, axes));
    }
    return table;
}

DecoderBlock::DecoderBlock(const Weights& weights, const DecoderConfig& config)
    : m_attentionNorm(weights / "input_layernorm", config.width, config.normEpsilon),
      m_query(weights / "self_attn.q_proj", config.width, config.heads * config.headDim, Bias::Absent),
      m_key(weights / "self_attn.k_proj", config.width, config.kvHeads * config.headDim, Bias::Absent),
      m_value(weights / "self_attn.v_proj", config.width, config.kvHeads * config.headDim, Bias::Absent),
      m_out(weights / "self_attn.o_proj", config.heads * config.headDim, config.width, Bias::Absent),
      m_mlpNorm(weights / "post_attention_layernorm", config.width, config.normEpsilon),
      m_gate(weights / "mlp.gate_proj", config.width, config.hiddenWidth, Bias::Absent),
      m_mlpIn(weights / "mlp.up_proj", config.width, config.hiddenWidth, Bias::Absent),
      m_mlpOut(weights / "mlp.down_proj", config.hiddenWidth, config.width, Bias::Absent), m_heads(config.heads),
      m_headDim(config.headDim) {
    if (!config.hasQkNorm)
        return;
    m_queryNorm.emplace(weights / "self_attn.q_norm", config.headDim, config.normEpsilon, RopeLayout::RotateHalf);
    m_keyNorm.emplace(weights / "self_attn.k_norm", config.headDim, config.normEpsilon, RopeLayout::RotateHalf);
}

at::Tensor DecoderBlock::rotate(const at::Tensor& tokens, const std::optional<QkNormRope>& norm,
                                const at::Tensor& rope) const {
    return norm ? (*norm)(tokens, rope)
                : applyRope(tokens.unflatten(2, {-1, m_headDim}), rope, RopeLayout::RotateHalf).flatten(2);
}

at::Tensor DecoderBlock::causalAttention(const at::Tensor& query, const at::Tensor& key,
                                         const at::Tensor& value) const {
    return attention(query, repeatKvHeads(key, m_heads, m_headDim), repeatKvHeads(value, m_heads, m_headDim), m_heads,
                     Mask::Causal);
}

at::Tensor DecoderBlock::operator()(const at::Tensor& input, const at::Tensor& rope, const at::Tensor& mask) const {
    return forward(input, rope, [&](const at::Tensor& query, const at::Tensor& key, const at::Tensor& value) {
        if (!mask.defined())
            return causalAttention(query, key, value);
        return attentionWithBias(query, repeatKvHeads(key, m_heads, m_headDim),
                                 repeatKvHeads(value, m_heads, m_headDim), m_heads, mask, 1 / std::sqrt(m_headDim));
    });
}

at::Tensor DecoderBlock::forward(const at::Tensor& input, const at::Tensor& rope, const Attention& attend) const {
    at::Tensor normed = m_attentionNorm(input);
    const at::Tensor tokens = input + m_out(attend(rotate(m_query(normed), m_queryNorm, rope),
                                                   rotate(m_key(normed), m_keyNorm, rope), m_value(normed)));
    normed = m_mlpNorm(tokens);
    return tokens + m_mlpOut(at::silu(m_gate(normed)) * m_mlpIn(normed));
}

} // namespace burnish
