#include "families/flux/flux_blocks.h"

#include "compute/attention.h"

namespace burnish {
namespace {

QkNormRope qkNorm(const Weights& weights, const FluxConfig& config) {
    return {weights, config.headDim, config.normEpsilon, RopeLayout::Interleaved};
}

// A few activations of the published models overflow fp16. diffusers clips them too.
at::Tensor addGated(const at::Tensor& tokens, const at::Tensor& gate, const at::Tensor& change) {
    return at::addcmul(tokens, gate, change.scalar_type() == at::kHalf ? clampToFp16(change) : change);
}

} // namespace

at::Tensor modulate(const at::Tensor& tokens, const at::Tensor& shift, const at::Tensor& scale, double epsilon) {
    return at::addcmul(shift, layerNorm(tokens, {}, {}, epsilon), scale + 1);
}

DoubleBlock::Stream::Stream(const Weights& weights, const FluxConfig& config, Side side)
    : m_query(weights / (side == Side::Text ? "attn.add_q_proj" : "attn.to_q"), config.width(), config.width(),
              config.bias()),
      m_key(weights / (side == Side::Text ? "attn.add_k_proj" : "attn.to_k"), config.width(), config.width(),
            config.bias()),
      m_value(weights / (side == Side::Text ? "attn.add_v_proj" : "attn.to_v"), config.width(), config.width(),
              config.bias()),
      m_out(weights / (side == Side::Text ? "attn.to_add_out" : "attn.to_out.0"), config.width(), config.width(),
            config.bias()),
      m_queryNorm(qkNorm(weights / (side == Side::Text ? "attn.norm_added_q" : "attn.norm_q"), config)),
      m_keyNorm(qkNorm(weights / (side == Side::Text ? "attn.norm_added_k" : "attn.norm_k"), config)),
      m_mlpIn(weights / (side == Side::Text ? "ff_context" : "ff") / config.version.mlpIn, config.width(),
              (config.version.hasGatedMlp ? 2 : 1) * config.hiddenWidth, config.bias()),
      m_mlpOut(weights / (side == Side::Text ? "ff_context" : "ff") / config.version.mlpOut, config.hiddenWidth,
               config.width(), config.bias()),
      m_isGated(config.version.hasGatedMlp), m_epsilon(config.normEpsilon) {
    if (!config.version.sharesModulation)
        m_modulation.emplace(weights / (side == Side::Text ? "norm1_context.linear" : "norm1.linear"), config.width(),
                             6 * config.width());
}

Tensors DoubleBlock::Stream::modulation(const at::Tensor& timeEmbedding) const {
    return (m_modulation ? (*m_modulation)(timeEmbedding) : timeEmbedding).to(at::kFloat).chunk(6, 2);
}

Tensors DoubleBlock::Stream::queryKeyValue(const at::Tensor& input, const Tensors& modulation,
                                           const at::Tensor& rope) const {
    const at::Tensor normed = modulate(input, modulation[0], modulation[1], m_epsilon);
    return {m_queryNorm(m_query(normed), rope), m_keyNorm(m_key(normed), rope), m_value(normed)};
}

at::Tensor DoubleBlock::Stream::finish(const at::Tensor& input, const at::Tensor& attentionOutput,
                                       const Tensors& modulation) const {
    const at::Tensor tokens = addGated(input, modulation[2], m_out(attentionOutput));
    const Tensors hidden =
        m_mlpIn(modulate(tokens, modulation[3], modulation[4], m_epsilon)).chunk(m_isGated ? 2 : 1, 2);
    return addGated(tokens, modulation[5],
                    m_mlpOut(m_isGated ? at::silu(hidden[0]) * hidden[1] : at::gelu(hidden[0], "tanh")));
}

DoubleBlock::DoubleBlock(const Weights& weights, const FluxConfig& config)
    : m_text(weights, config, Side::Text), m_image(weights, config, Side::Image), m_heads(config.heads) {}

at::Tensor DoubleBlock::operator()(const at::Tensor& tokens, const at::Tensor& textModulation,
                                   const at::Tensor& imageModulation, const at::Tensor& textRope,
                                   const at::Tensor& imageRope) const {
    const Shape lengths{textRope.size(1), imageRope.size(1)};
    const Tensors inputs = tokens.split_with_sizes(lengths, 1);
    const Tensors textMod = m_text.modulation(textModulation);
    const Tensors imageMod = m_image.modulation(imageModulation);

    Tensors joint = m_text.queryKeyValue(inputs[0], textMod, textRope);
    std::ranges::transform(joint, m_image.queryKeyValue(inputs[1], imageMod, imageRope), joint.begin(),
                           [](const at::Tensor& text, const at::Tensor& image) { return at::cat({text, image}, 1); });
    const Tensors attentionOutput = attention(joint[0], joint[1], joint[2], m_heads).split_with_sizes(lengths, 1);
    return at::cat({m_text.finish(inputs[0], attentionOutput[0], textMod),
                    m_image.finish(inputs[1], attentionOutput[1], imageMod)},
                   1);
}

SingleBlock::SingleBlock(const Weights& weights, const FluxConfig& config)
    : m_config(config), m_queryNorm(qkNorm(weights / "attn.norm_q", config)),
      m_keyNorm(qkNorm(weights / "attn.norm_k", config)),
      m_out(weights / config.version.singleOut, config.width() + config.hiddenWidth, config.width(), config.bias()) {
    const int64_t width = config.width();
    if (!config.version.sharesModulation)
        m_modulation.emplace(weights / "norm.linear", width, 3 * width);
    if (config.version.fusesSingleBlocks) {
        m_projections.emplace_back(weights / "attn.to_qkv_mlp_proj", width, 3 * width + 2 * config.hiddenWidth,
                                   Bias::Absent);
        return;
    }
    for (const char* name : {"attn.to_q", "attn.to_k", "attn.to_v"})
        m_projections.emplace_back(weights / name, width, width);
    m_projections.emplace_back(weights / "proj_mlp", width, config.hiddenWidth);
}

Tensors SingleBlock::project(const at::Tensor& normed) const {
    if (!m_config.version.fusesSingleBlocks)
        return {m_projections[0](normed), m_projections[1](normed), m_projections[2](normed),
                at::gelu(m_projections[3](normed), "tanh")};
    const int64_t width = m_config.width();
    const Tensors parts =
        m_projections[0](normed).split_with_sizes({width, width, width, m_config.hiddenWidth, m_config.hiddenWidth}, 2);
    return {parts[0], parts[1], parts[2], at::silu(parts[3]) * parts[4]};
}

at::Tensor SingleBlock::operator()(const at::Tensor& tokens, const at::Tensor& timeEmbedding,
                                   const at::Tensor& rope) const {
    const Tensors modulation =
        (m_modulation ? (*m_modulation)(timeEmbedding) : timeEmbedding).to(at::kFloat).chunk(3, 2);
    const Tensors parts = project(modulate(tokens, modulation[0], modulation[1], m_config.normEpsilon));
    const at::Tensor attentionOutput =
        attention(m_queryNorm(parts[0], rope), m_keyNorm(parts[1], rope), parts[2], m_config.heads);
    return addGated(tokens, modulation[2], m_out(at::cat({attentionOutput, parts[3]}, 2)));
}

} // namespace burnish
