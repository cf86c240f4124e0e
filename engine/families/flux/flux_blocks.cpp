#include "families/flux/flux_blocks.h"

#include "compute/attention.h"

namespace burnish {
namespace {

QkNormRope qkNorm(const Weights& weights, const FluxConfig& config) {
    return {weights, config.headDim, config.normEpsilon, RopeLayout::Interleaved};
}

// Layers from the tokens' width to the same.
std::vector<Linear> squareLayers(const Weights& weights, const FluxConfig& config, std::array<const char*, 3> names) {
    std::vector<Linear> layers;
    layers.reserve(names.size());
    for (const char* name : names)
        layers.emplace_back(weights / "attn" / name, config.width(), config.width(), config.bias());
    return layers;
}

constexpr std::array imageProjections{"to_q", "to_k", "to_v"};
constexpr std::array textProjections{"add_q_proj", "add_k_proj", "add_v_proj"};

std::vector<Linear> singleProjections(const Weights& weights, const FluxConfig& config) {
    const int64_t width = config.width();
    if (config.version.fusesSingleBlocks)
        return {Linear(weights / "attn.to_qkv_mlp_proj", width, 3 * width + 2 * config.hiddenWidth, Bias::Absent)};
    std::vector<Linear> layers = squareLayers(weights, config, imageProjections);
    layers.emplace_back(weights / "proj_mlp", width, config.hiddenWidth);
    return layers;
}

} // namespace

DoubleBlock::Stream::Stream(const Weights& weights, const FluxConfig& config, Side side)
    : m_queryKeyValue(squareLayers(weights, config, side == Side::Text ? textProjections : imageProjections)),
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

Tensors DoubleBlock::Stream::modulation(const at::Tensor& timeEmbedding, at::ScalarType type) const {
    return (m_modulation ? (*m_modulation)(timeEmbedding) : timeEmbedding).to(type).chunk(6, 2);
}

Tensors DoubleBlock::Stream::queryKeyValue(const at::Tensor& input, const Tensors& modulation,
                                           const at::Tensor& rope) const {
    const Tensors qkv = m_queryKeyValue(modulate(input, modulation[0], modulation[1], m_epsilon));
    return {m_queryNorm(qkv[0], rope), m_keyNorm(qkv[1], rope), qkv[2]};
}

at::Tensor DoubleBlock::Stream::finish(const at::Tensor& input, const at::Tensor& attentionOutput,
                                       const Tensors& modulation) const {
    const at::Tensor tokens = addGated(input, modulation[2], m_out(attentionOutput));
    const at::Tensor hidden = m_mlpIn(modulate(tokens, modulation[3], modulation[4], m_epsilon));
    return addGated(tokens, modulation[5], m_mlpOut(m_isGated ? swiglu(hidden) : at::gelu(hidden, "tanh")));
}

DoubleBlock::DoubleBlock(const Weights& weights, const FluxConfig& config)
    : m_text(weights, config, Side::Text), m_image(weights, config, Side::Image), m_heads(config.heads) {}

at::Tensor DoubleBlock::operator()(const at::Tensor& tokens, const at::Tensor& textModulation,
                                   const at::Tensor& imageModulation, const at::Tensor& textRope,
                                   const at::Tensor& imageRope) const {
    const Shape lengths{textRope.size(1), imageRope.size(1)};
    const Tensors inputs = tokens.split_with_sizes(lengths, 1);
    const Tensors textMod = m_text.modulation(textModulation, tokens.scalar_type());
    const Tensors imageMod = m_image.modulation(imageModulation, tokens.scalar_type());

    Tensors joint = m_text.queryKeyValue(inputs[0], textMod, textRope);
    std::ranges::transform(joint, m_image.queryKeyValue(inputs[1], imageMod, imageRope), joint.begin(),
                           [](const at::Tensor& text, const at::Tensor& image) { return at::cat({text, image}, 1); });
    const Tensors attentionOutput = attention(joint[0], joint[1], joint[2], m_heads).split_with_sizes(lengths, 1);
    return at::cat({m_text.finish(inputs[0], attentionOutput[0], textMod),
                    m_image.finish(inputs[1], attentionOutput[1], imageMod)},
                   1);
}

SingleBlock::SingleBlock(const Weights& weights, const FluxConfig& config)
    : m_config(config), m_projections(singleProjections(weights, config)),
      m_queryNorm(qkNorm(weights / "attn.norm_q", config)), m_keyNorm(qkNorm(weights / "attn.norm_k", config)),
      m_out(weights / config.version.singleOut, config.width() + config.hiddenWidth, config.width(), config.bias()) {
    if (!config.version.sharesModulation)
        m_modulation.emplace(weights / "norm.linear", config.width(), 3 * config.width());
}

Tensors SingleBlock::project(const at::Tensor& normed) const {
    Tensors parts = m_projections(normed);
    const int64_t width = m_config.width();
    if (m_config.version.fusesSingleBlocks)
        parts = parts.front().split_with_sizes({width, width, width, 2 * m_config.hiddenWidth}, 2);
    parts[3] = m_config.version.hasGatedMlp ? swiglu(parts[3]) : at::gelu(parts[3], "tanh");
    return parts;
}

at::Tensor SingleBlock::operator()(const at::Tensor& tokens, const at::Tensor& timeEmbedding,
                                   const at::Tensor& rope) const {
    const Tensors modulation =
        (m_modulation ? (*m_modulation)(timeEmbedding) : timeEmbedding).to(tokens.scalar_type()).chunk(3, 2);
    const Tensors parts = project(modulate(tokens, modulation[0], modulation[1], m_config.normEpsilon));
    const at::Tensor attentionOutput =
        attention(m_queryNorm(parts[0], rope), m_keyNorm(parts[1], rope), parts[2], m_config.heads);
    return addGated(tokens, modulation[2], m_out(at::cat({attentionOutput, parts[3]}, 2)));
}

} // namespace burnish
