#include "nn/networks/unet_attention.h"

#include "compute/attention.h"

namespace burnish {

Attention::Attention(const Weights& weights, int64_t width, int64_t contextWidth, int64_t heads, Bias inputBias)
    : m_query(weights / "to_q", width, width, inputBias), m_key(weights / "to_k", contextWidth, width, inputBias),
      m_value(weights / "to_v", contextWidth, width, inputBias), m_out(weights / "to_out.0", width, width),
      m_heads(heads) {}

at::Tensor Attention::operator()(const at::Tensor& tokens, const at::Tensor& context) const {
    return m_out(attention(m_query(tokens), m_key(context), m_value(context), m_heads));
}

PixelAttention::PixelAttention(const Weights& weights, int64_t channels, int64_t heads, GroupNormConfig normConfig)
    : m_norm(weights / "group_norm", channels, normConfig),
      m_attention(weights, channels, channels, heads, Bias::Present) {}

at::Tensor PixelAttention::operator()(const at::Tensor& image) const {
    const at::Tensor tokens = toTokens(m_norm(image));
    return image + toImage(m_attention(tokens, tokens), image);
}

TransformerBlock::TransformerBlock(const Weights& weights, const TransformerConfig& config)
    : m_norm1(weights / "norm1", config.width),
      m_selfAttention(weights / "attn1", config.width, config.width, config.heads, Bias::Absent),
      m_norm2(weights / "norm2", config.width),
      m_crossAttention(weights / "attn2", config.width, config.textWidth, config.heads, Bias::Absent),
      m_norm3(weights / "norm3", config.width), m_mlpIn(weights / "ff.net.0.proj", config.width, 8 * config.width),
      m_mlpOut(weights / "ff.net.2", 4 * config.width, config.width) {}

at::Tensor TransformerBlock::operator()(const at::Tensor& input, const at::Tensor& text) const {
    const at::Tensor normed = m_norm1(input);
    at::Tensor tokens = input + m_selfAttention(normed, normed);
    tokens = tokens + m_crossAttention(m_norm2(tokens), text);
    return tokens + m_mlpOut(geglu(m_mlpIn(m_norm3(tokens))));
}

SpatialTransformer::SpatialTransformer(const Weights& weights, const TransformerConfig& config)
    : m_norm(weights / "norm", config.width, {.groups = config.normGroups, .epsilon = 1e-6}),
      m_projections(readProjections(weights, config)) {
    for (int64_t index = 0; index < config.depth; ++index)
        m_blocks.emplace_back((weights / "transformer_blocks" / index).asBlock(), config);
}

SpatialTransformer::AnyProjections SpatialTransformer::readProjections(const Weights& weights,
                                                                       const TransformerConfig& config) {
    const int64_t width = config.width;
    if (config.linearProjection)
        return Projections<Linear>{{weights / "proj_in", width, width}, {weights / "proj_out", width, width}};
    return Projections<Conv>{{weights / "proj_in", width, width, pointwise},
                             {weights / "proj_out", width, width, pointwise}};
}

at::Tensor SpatialTransformer::transform(at::Tensor tokens, const at::Tensor& text) const {
    for (const TransformerBlock& block : m_blocks)
        tokens = runBlock(block, tokens, text);
    return tokens;
}

at::Tensor SpatialTransformer::operator()(const at::Tensor& image, const at::Tensor& text) const {
    if (const auto* linear = std::get_if<Projections<Linear>>(&m_projections))
        return image + toImage(linear->out(transform(linear->in(toTokens(m_norm(image))), text)), image);
    const auto& conv = std::get<Projections<Conv>>(m_projections);
    return image + conv.out(toImage(transform(toTokens(conv.in(m_norm(image))).contiguous(), text), image));
}

} // namespace burnish
