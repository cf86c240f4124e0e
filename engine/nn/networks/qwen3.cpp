#include "nn/networks/qwen3.h"

#include "compute/attention.h"
#include "compute/host_to_device.h"
#include "compute/precision.h"
#include "core/text.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

// With the keys of the object under `key`, if there is one.
ConfigFile flattened(const ConfigFile& file, const char* key) {
    const nlohmann::json inner = file.values().value(key, nlohmann::json());
    return inner.is_object() ? file.with(inner) : file;
}

// transformers 5 has moved `rope_theta` and `rope_scaling` into `rope_parameters`.
double readRopeTheta(const ConfigFile& file) {
    const ConfigFile settings = flattened(flattened(file, "rope_scaling"), "rope_parameters");
    settings.requireDefaults(R"({"rope_type": "default", "type": "default"})");
    return settings.number("rope_theta", file.values().contains("text_config") ? 500'000 : 10'000);
}

} // namespace

Qwen3Config::Qwen3Config(const ConfigFile& stored) {
    const ConfigFile file = flattened(stored, "text_config");
    vocabularySize = file.count("vocab_size", 151936);
    width = file.count("hidden_size", 4096);
    hiddenWidth = file.count("intermediate_size", 22016);
    layers = file.count("num_hidden_layers", 32);
    heads = file.count("num_attention_heads", 32);
    kvHeads = file.count("num_key_value_heads", 32);
    headDim = file.count("head_dim", 128);
    normEpsilon = file.number("rms_norm_eps", 1e-6);
    ropeTheta = readRopeTheta(file);
    outputLayers = {layers};
    file.requireDefaults(
        R"({"hidden_act": "silu", "attention_bias": false, "attention_dropout": 0, "use_sliding_window": false})");
    if (heads % kvHeads != 0)
        throw file.unsupported("num_key_value_heads", concat("a divisor of the ", heads, " heads"));
    if (headDim % 2 != 0)
        throw file.unsupported("head_dim", "an even number");
}

Qwen3Encoder::Block::Block(const Weights& weights, const Qwen3Config& config)
    : m_attentionNorm(weights / "input_layernorm", config.width, config.normEpsilon),
      m_query(weights / "self_attn.q_proj", config.width, config.heads * config.headDim, Bias::Absent),
      m_key(weights / "self_attn.k_proj", config.width, config.kvHeads * config.headDim, Bias::Absent),
      m_value(weights / "self_attn.v_proj", config.width, config.kvHeads * config.headDim, Bias::Absent),
      m_out(weights / "self_attn.o_proj", config.heads * config.headDim, config.width, Bias::Absent),
      m_queryNorm(weights / "self_attn.q_norm", config.headDim, config.normEpsilon, RopeLayout::RotateHalf),
      m_keyNorm(weights / "self_attn.k_norm", config.headDim, config.normEpsilon, RopeLayout::RotateHalf),
      m_mlpNorm(weights / "post_attention_layernorm", config.width, config.normEpsilon),
      m_gate(weights / "mlp.gate_proj", config.width, config.hiddenWidth, Bias::Absent),
      m_mlpIn(weights / "mlp.up_proj", config.width, config.hiddenWidth, Bias::Absent),
      m_mlpOut(weights / "mlp.down_proj", config.hiddenWidth, config.width, Bias::Absent), m_heads(config.heads),
      m_headWidth(config.headDim) {}

at::Tensor Qwen3Encoder::Block::operator()(const at::Tensor& input, const at::Tensor& rope,
                                           const at::Tensor& mask) const {
    at::Tensor normed = m_attentionNorm(input);
    const auto repeatKvHeads = [&](const at::Tensor& tokens) { // Grouped-query attention.
        const at::Tensor shared = tokens.unflatten(2, {-1, 1, m_headWidth});
        return shared.expand({-1, -1, -1, m_heads / shared.size(2), -1}).flatten(2);
    };
    const at::Tensor attentionOutput =
        attentionWithBias(m_queryNorm(m_query(normed), rope), repeatKvHeads(m_keyNorm(m_key(normed), rope)),
                          repeatKvHeads(m_value(normed)), m_heads, mask, 1 / std::sqrt(m_headWidth));
    const at::Tensor tokens = input + m_out(attentionOutput);
    normed = m_mlpNorm(tokens);
    return tokens + m_mlpOut(at::silu(m_gate(normed)) * m_mlpIn(normed));
}

Qwen3Encoder::Qwen3Encoder(const Weights& weights, const Qwen3Config& config)
    : m_config(config), m_tokens(weights / "model.embed_tokens", config.vocabularySize, config.width) {
    for (int64_t index = 0; index < config.layers; ++index) {
        if (index < config.outputLayers.back())
            m_blocks.emplace_back(weights / "model.layers" / index, config);
        else
            (weights / "model.layers" / index).ignore();
    }
    for (const char* unused : {"model.norm", "model.visual", "lm_head"})
        (weights / unused).ignore();
}

at::Tensor Qwen3Encoder::operator()(const at::Tensor& ids, const at::Tensor& lengths) const {
    const NoFp16 noFp16(ids.device());
    const at::Tensor keys = at::arange(ids.size(1));
    const at::Tensor queries = keys.unsqueeze(1);
    const at::Tensor isMasked = keys.gt(queries).logical_or(keys.ge(lengths.view({-1, 1, 1, 1})));
    const at::Tensor mask = upload(at::zeros(isMasked.sizes()).masked_fill_(isMasked, -INFINITY), ids.device());
    at::Tensor positions = keys.expand(ids.sizes());
    if (m_config.paddingPosition)
        positions = positions.masked_fill(keys.ge(lengths.unsqueeze(1)), *m_config.paddingPosition);
    const at::Tensor rope =
        upload(ropeTable(positions.reshape({-1, 1}), {m_config.headDim}, m_config.ropeTheta).unflatten(1, ids.sizes()),
               ids.device());

    Tensors states;
    at::Tensor tokens = m_tokens(ids);
    for (size_t index = 0; index < m_blocks.size(); ++index) {
        tokens = runBlock(m_blocks[index], tokens, rope, mask);
        if (std::ranges::count(m_config.outputLayers, static_cast<int64_t>(index) + 1) > 0)
            states.push_back(tokens);
    }
    return at::cat(states, 2);
}

} // namespace burnish
