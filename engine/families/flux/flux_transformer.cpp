#include "families/flux/flux_transformer.h"

namespace burnish {

FluxTransformer::FluxTransformer(const Weights& weights, const FluxConfig& config)
    : m_config(config), m_imageIn(weights / "x_embedder", config.channels, config.width(), config.bias()),
      m_textIn(weights / "context_embedder", config.textWidth, config.width(), config.bias()),
      m_time(weights / config.version.timeEmbedder / "timestep_embedder", config.timeWidth, config.width(),
             config.bias()),
      m_lastModulation(weights / "norm_out.linear", config.width(), 2 * config.width(), config.bias()),
      m_out(weights / "proj_out", config.width(), config.channels, config.bias()) {
    const int64_t width = config.width();
    if (config.embedsGuidance)
        m_guidance.emplace(weights / config.version.timeEmbedder / "guidance_embedder", config.timeWidth, width);
    if (config.version.sharesModulation)
        m_modulations = {{weights / "double_stream_modulation_txt.linear", width, 6 * width, Bias::Absent},
                         {weights / "double_stream_modulation_img.linear", width, 6 * width, Bias::Absent},
                         {weights / "single_stream_modulation.linear", width, 3 * width, Bias::Absent}};
    if (config.version.hasPooledText)
        m_pooled.emplace(weights / config.version.timeEmbedder / "text_embedder", config.pooledWidth, width);
    for (int64_t index = 0; index < config.doubleBlocks; ++index)
        m_doubleBlocks.emplace_back((weights / "transformer_blocks" / index).asBlock(), config);
    for (int64_t index = 0; index < config.singleBlocks; ++index)
        m_singleBlocks.emplace_back((weights / "single_transformer_blocks" / index).asBlock(), config);
}

at::Tensor FluxTransformer::computeTimeEmbedding(const FlowInputs& inputs) const {
    const at::Tensor& times = inputs.times;
    at::Tensor sum = m_time(sinusoidalEmbedding(times, m_config.timeWidth));
    if (m_guidance)
        sum =
            sum + (*m_guidance)(sinusoidalEmbedding(at::full_like(times, 1000 * inputs.guidance), m_config.timeWidth));
    if (m_pooled)
        sum = sum + (*m_pooled)(inputs.conditioning.at("pooled"));
    return at::silu(sum).unsqueeze(1);
}

at::Tensor FluxTransformer::operator()(const FlowInputs& inputs) const {
    const at::Tensor& patches = inputs.patches;
    const at::Tensor& text = inputs.conditioning.at("text");
    const at::Tensor timeEmbedding = computeTimeEmbedding(inputs);
    // Aliases, so that gradient checkpointing sums gradients in the same order.
    Tensors modulations{timeEmbedding.alias(), timeEmbedding.alias(), timeEmbedding.alias()};
    std::ranges::transform(m_modulations, modulations.begin(),
                           [&](const Linear& modulation) { return modulation(timeEmbedding); });

    // The axes are image, row, column and text. FLUX.1 lacks the last, so all of its text tokens have position 0.
    const auto ropeFor = [&](const std::vector<RopeAxis>& axes) {
        return ropeTable(gridPositions(axes, patches.device()), m_config.axisDims, m_config.ropeTheta);
    };
    const at::Tensor textRope = ropeFor({{}, {}, {}, {text.size(1)}});
    Tensors images{toTokens(patches)};
    Tensors imageRopes{ropeFor({{}, {patches.size(2)}, {patches.size(3)}, {}})};
    for (const at::Tensor& reference : inputs.references) {
        const double position = m_config.version.referenceStride * static_cast<double>(images.size());
        images.push_back(toTokens(reference));
        imageRopes.push_back(ropeFor({{.first = position}, {reference.size(2)}, {reference.size(3)}, {}}));
    }
    const at::Tensor imageRope = catTokens(imageRopes);

    at::Tensor tokens = widenFp16(at::cat({m_textIn(text), m_imageIn(catTokens(images))}, 1));
    for (const DoubleBlock& block : m_doubleBlocks)
        tokens = runBlock(block, tokens, modulations[0], modulations[1], textRope, imageRope);
    const at::Tensor rope = at::cat({textRope, imageRope}, 1);
    for (const SingleBlock& block : m_singleBlocks)
        tokens = runBlock(block, tokens, modulations[2], rope);

    const Tensors scaleAndShift = m_lastModulation(timeEmbedding).chunk(2, 2);
    tokens = modulate(tokens.narrow(1, text.size(1), images.front().size(1)), scaleAndShift[1], scaleAndShift[0],
                      m_config.normEpsilon);
    return toImage(m_out(tokens), patches);
}

} // namespace burnish
