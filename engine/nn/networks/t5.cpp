#include "nn/networks/t5.h"

#include "compute/attention.h"
#include "compute/host_to_device.h"
#include "compute/precision.h"

namespace burnish {
namespace {

// [query, key]. T5's relative position buckets. Half of them are for later keys. In each half, short distances have a
// bucket each, and long ones share them by their logarithm.
at::Tensor distanceBuckets(int64_t length, const T5Config& config) {
    const int64_t half = config.distanceBuckets / 2;
    const int64_t exact = half / 2;
    const at::Tensor relativePositions = at::arange(length).unsqueeze(0) - at::arange(length).unsqueeze(1);
    const at::Tensor distances = relativePositions.abs();
    const double logRange = std::log(static_cast<double>(config.longestDistance) / static_cast<double>(exact));
    const at::Tensor logBuckets =
        (at::log(distances.clamp_min(exact) / exact) / logRange * (half - exact)).to(at::kLong);
    return relativePositions.gt(0) * half +
           at::where(distances.lt(exact), distances, (exact + logBuckets).clamp_max(half - 1));
}

} // namespace

T5Config::T5Config(const ConfigFile& file)
    : vocabularySize(file.count("vocab_size", 32128)), width(file.count("d_model", 512)),
      hiddenWidth(file.count("d_ff", 2048)), layers(file.count("num_layers", 6)), heads(file.count("num_heads", 8)),
      headDim(file.count("d_kv", 64)), distanceBuckets(file.count("relative_attention_num_buckets", 32)),
      longestDistance(file.count("relative_attention_max_distance", 128)),
      normEpsilon(file.number("layer_norm_epsilon", 1e-6)) {
    if (file.text("feed_forward_proj", "relu") != "gated-gelu")
        throw file.unsupported("feed_forward_proj", "gated-gelu, as in T5 1.1");
    if (distanceBuckets < 4 || longestDistance <= distanceBuckets / 4)
        throw file.unsupported("relative_attention_num_buckets", "from 4 to four times the longest distance");
}

T5Encoder::Block::Block(const Weights& weights, const T5Config& config)
    : m_attentionNorm(weights / "0.layer_norm", config.width, config.normEpsilon),
      m_query(weights / "0.SelfAttention.q", config.width, config.heads * config.headDim, Bias::Absent),
      m_key(weights / "0.SelfAttention.k", config.width, config.heads * config.headDim, Bias::Absent),
      m_value(weights / "0.SelfAttention.v", config.width, config.heads * config.headDim, Bias::Absent),
      m_out(weights / "0.SelfAttention.o", config.heads * config.headDim, config.width, Bias::Absent),
      m_mlpNorm(weights / "1.layer_norm", config.width, config.normEpsilon),
      m_gate(weights / "1.DenseReluDense.wi_0", config.width, config.hiddenWidth, Bias::Absent),
      m_mlpIn(weights / "1.DenseReluDense.wi_1", config.width, config.hiddenWidth, Bias::Absent),
      m_mlpOut(weights / "1.DenseReluDense.wo", config.hiddenWidth, config.width, Bias::Absent), m_heads(config.heads) {
}

at::Tensor T5Encoder::Block::operator()(const at::Tensor& input, const at::Tensor& bias) const {
    at::Tensor normed = m_attentionNorm(input);
    const at::Tensor tokens =
        input + m_out(attentionWithBias(m_query(normed), m_key(normed), m_value(normed), m_heads, bias, 1));
    normed = m_mlpNorm(tokens);
    return tokens + m_mlpOut(at::gelu(m_gate(normed), "tanh") * m_mlpIn(normed));
}

T5Encoder::T5Encoder(const Weights& weights, const T5Config& config)
    : m_config(config), m_tokens(weights / "shared", config.vocabularySize, config.width),
      m_relativeBias(weights / "encoder.block.0.layer.0.SelfAttention.relative_attention_bias", config.distanceBuckets,
                     config.heads),
      m_finalNorm(weights / "encoder.final_layer_norm", config.width, config.normEpsilon) {
    for (int64_t index = 0; index < config.layers; ++index)
        m_blocks.emplace_back(weights / "encoder.block" / index / "layer", config);
    for (const char* unused : {"encoder.embed_tokens", "decoder", "lm_head"})
        (weights / unused).ignore();
}

at::Tensor T5Encoder::operator()(const at::Tensor& ids) const {
    const NoFp16 noFp16(ids.device());
    const at::Tensor buckets = upload(distanceBuckets(ids.size(1), m_config), ids.device());
    const at::Tensor bias = m_relativeBias(buckets).permute({2, 0, 1}).unsqueeze(0).contiguous();
    at::Tensor tokens = m_tokens(ids);
    for (const Block& block : m_blocks)
        tokens = runBlock(block, tokens, bias);
    return m_finalNorm(tokens);
}

} // namespace burnish
