#include "nn/networks/unet_attention.h"

#include "compute/attention.h"

namespace burnish {

SelfAttention::SelfAttention(const Weights& weights, int64_t width, int64_t heads, Bias inputBias)
    : m_queryKeyValue({{weights / "to_q", width, width, inputBias},
                       {weights / "to_k", width, width, inputBias},
                       {weights / "to_v", width, width, inputBias}}),
      m_out(weights / "to_out.0", width, width), m_heads(heads) {}

at::Tensor SelfAttention::operator()(const at::Tensor& tokens) const {
    const Tensors qkv = m_queryKeyValue(tokens);
    return m_out(attention(qkv[0], qkv[1], qkv[2], m_heads));
}

CrossAttention::CrossAttention(const Weights& weights, int64_t width, int64_t contextWidth, int64_t heads)
    : m_query(weights / "to_q", width, width, Bias::Absent),
      m_keyValue({Linear(weights / "to_k", contextWidth, width, Bias::Absent),
                  Linear(weights / "to_v", contextWidth, width, Bias::Absent)}),
      m_out(weights / "to_out.0", width, width), m_heads(heads) {}

at::Tensor CrossAttention::operator()(const at::Tensor& tokens, const at::Tensor& context) const {
    const at::Tensor query = m_query(tokens);
    const Tensors kv = m_keyValue(context);
    return m_out(attention(query, kv[0], kv[1], m_heads));
}

PixelAttention::PixelAttention(const Weights& weights, int64_t channels, int64_t heads, GroupNormConfig normConfig)
    : m_norm(weights / "group_norm", channels, normConfig), m_attention(weights, channels, heads, Bias::Present) {}

at::Tensor PixelAttention::operator()(const at::Tensor& image) const {
    return image + toImage(m_attention(toTokens(m_norm(image))), image);
}

TransformerBlock::TransformerBlock(const Weights& weights, const TransformerConfig& config)
    : m_norm1(weights / "norm1", config.width),
      m_selfAttention(weights / "attn1", config.width, config.heads, Bias::Absent),
      m_norm2(weights / "norm2", config.width),
      m_crossAttention(weights / "attn2", config.width, config.textWidth, config.heads),
      m_norm3(weights / "norm3", config.width), m_mlpIn(weights / "ff.net.0.proj", config.width, 8 * config.width),
      m_mlpOut(weights / "ff.net.2", 4 * config.width, config.width) {}

at::Tensor TransformerBlock::operator()(const at::Tensor& input, const at::Tensor& text) const {
    at::Tensor tokens = input + m_selfAttention(m_norm1(input));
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
    return image + conv.out(toImage(transform(toTokens(conv.in(m_norm(image))), text), image));
}

} // namespace burnish
