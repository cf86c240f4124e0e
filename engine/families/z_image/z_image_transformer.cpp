#include "families/z_image/z_image_transformer.h"

#include "compute/attention.h"
#include "compute/precision.h"
#include "core/text.h"

namespace burnish {
namespace {

constexpr int64_t timeFrequencies = 256;
constexpr int64_t timeHiddenWidth = 1024;
constexpr double qkNormEpsilon = 1e-5;

// For a layer without a bias. Its inputs and outputs outgrow fp16, so there each token is scaled down for the matmul,
// and the result is in fp32.
at::Tensor withoutOverflow(const Linear& layer, const at::Tensor& input) {
    if (Autocast::typeOn(input.device()) != at::kHalf)
        return layer(input);
    const at::Tensor scale = at::linalg_vector_norm(input.detach(), 2, -1, true, at::kFloat) / 256 + 1;
    return layer(input / scale) * scale;
}

} // namespace

ZImageConfig::ZImageConfig(const ConfigFile& file)
    : channels(4 * file.count("in_channels", 16)), width(file.count("dim", 3840)), blocks(file.count("n_layers", 30)),
      refinerBlocks(file.count("n_refiner_layers", 2)), heads(file.divisor("n_heads", 30, width)),
      textWidth(file.count("cap_feat_dim", 2560)),
      axisDims(readAxisDims(file, "axes_dims", {32, 48, 48}, width / heads)), ropeTheta(file.number("rope_theta", 256)),
      normEpsilon(file.number("norm_eps", 1e-5)) {
    file.requireDefaults(
        R"({"all_patch_size": 2, "all_f_patch_size": 1, "qk_norm": true, "siglip_feat_dim": null, "t_scale": 1000})");
}

ZImageTransformer::Block::Block(const Weights& weights, const ZImageConfig& config, Modulation modulation)
    : m_attentionPreNorm(weights / "attention_norm1", config.width, config.normEpsilon),
      m_queryKeyValue({{weights / "attention.to_q", config.width, config.width, Bias::Absent},
                       {weights / "attention.to_k", config.width, config.width, Bias::Absent},
                       {weights / "attention.to_v", config.width, config.width, Bias::Absent}}),
      m_queryNorm(weights / "attention.norm_q", config.width / config.heads, qkNormEpsilon, RopeLayout::Interleaved),
      m_keyNorm(weights / "attention.norm_k", config.width / config.heads, qkNormEpsilon, RopeLayout::Interleaved),
      m_out(weights / "attention.to_out.0", config.width, config.width, Bias::Absent),
      m_attentionPostNorm(weights / "attention_norm2", config.width, config.normEpsilon),
      m_mlpPreNorm(weights / "ffn_norm1", config.width, config.normEpsilon),
      m_mlpIn(std::vector{Linear(weights / "feed_forward.w1", config.width, config.hiddenWidth(), Bias::Absent),
                          Linear(weights / "feed_forward.w3", config.width, config.hiddenWidth(), Bias::Absent)}),
      m_mlpOut(weights / "feed_forward.w2", config.hiddenWidth(), config.width, Bias::Absent),
      m_mlpPostNorm(weights / "ffn_norm2", config.width, config.normEpsilon), m_heads(config.heads) {
    if (modulation == Modulation::ByTime)
        m_modulation.emplace(weights / "adaLN_modulation.0", config.timeWidth(), 4 * config.width);
}

at::Tensor ZImageTransformer::Block::operator()(const at::Tensor& input, const at::Tensor& rope,
                                                const at::Tensor& timeEmbedding) const {
    Tensors factors(4); // One for each norm.
    if (m_modulation) {
        const Tensors parts = (*m_modulation)(timeEmbedding).to(at::kFloat).chunk(4, 2);
        factors = {parts[0] + 1, parts[1].tanh(), parts[2] + 1, parts[3].tanh()};
    }
    const Tensors qkv = m_queryKeyValue(m_attentionPreNorm.scaled(input, factors[0]));
    const at::Tensor attentionOutput = attention(m_queryNorm(qkv[0], rope), m_keyNorm(qkv[1], rope), qkv[2], m_heads);
    const at::Tensor tokens = input + m_attentionPostNorm.scaled(withoutOverflow(m_out, attentionOutput), factors[1]);
    const Tensors hidden = m_mlpIn(m_mlpPreNorm.scaled(tokens, factors[2]));
    const at::Tensor mlpOutput = withoutOverflow(m_mlpOut, swiglu(widenFp16(hidden[0]), widenFp16(hidden[1])));
    return tokens + m_mlpPostNorm.scaled(mlpOutput, factors[3]);
}

ZImageTransformer::ZImageTransformer(const Weights& weights, const ZImageConfig& config)
    : m_config(config), m_timeIn(weights / "t_embedder.mlp.0", timeFrequencies, timeHiddenWidth),
      m_timeOut(weights / "t_embedder.mlp.2", timeHiddenWidth, config.timeWidth()),
      m_imageIn(weights / "all_x_embedder.2-1", config.channels, config.width),
      m_textNorm(weights / "cap_embedder.0", config.textWidth, config.normEpsilon),
      m_textIn(weights / "cap_embedder.1", config.textWidth, config.width),
      m_imagePadding((weights / "x_pad_token").constant({1, config.width})),
      m_textPadding((weights / "cap_pad_token").constant({1, config.width})),
      m_lastModulation(weights / "all_final_layer.2-1.adaLN_modulation.1", config.timeWidth(), config.width),
      m_out(weights / "all_final_layer.2-1.linear", config.width, config.channels) {
    for (int64_t index = 0; index < config.refinerBlocks; ++index) {
        m_imageRefiner.emplace_back((weights / "noise_refiner" / index).asBlock(), config, Block::Modulation::ByTime);
        m_textRefiner.emplace_back((weights / "context_refiner" / index).asBlock(), config, Block::Modulation::None);
    }
    for (int64_t index = 0; index < config.blocks; ++index)
        m_blocks.emplace_back((weights / "layers" / index).asBlock(), config, Block::Modulation::ByTime);
    (weights / "norm_final").ignore();
}

// Its time runs the other way, from noise to image, and so its output is negated.
at::Tensor ZImageTransformer::operator()(const FlowInputs& inputs) const {
    const at::Tensor& patches = inputs.patches;
    const at::Tensor& mask = inputs.conditioning.at("text_mask");
    const at::Tensor timeEmbedding =
        m_timeOut(at::silu(m_timeIn(sinusoidalEmbedding(inputs.times * -1 + 1000, timeFrequencies)))).unsqueeze(1);
    const at::Tensor sharedTime =
        timeEmbedding.alias(); // So that gradient checkpointing sums gradients in the same order.

    // The text counts from 1 along the first axis, and the image follows it. The image's padding is at the origin.
    const int64_t imageTokens = patches.size(2) * patches.size(3);
    const int64_t padding = ZImageConfig::filled(imageTokens) - imageTokens;
    const auto ropeFor = [&](const std::vector<RopeAxis>& axes) {
        return ropeTable(gridPositions(axes, patches.device()), m_config.axisDims, m_config.ropeTheta);
    };
    const at::Tensor textRope = ropeFor({{mask.size(1), 1}, {}, {}});
    at::Tensor imageRope =
        ropeFor({{.first = static_cast<double>(mask.size(1) + 1)}, {patches.size(2)}, {patches.size(3)}});
    at::Tensor image = widenFp16(m_imageIn(transposeValues(toTokens(patches), m_config.channels / 4)));
    const at::ScalarType type = image.scalar_type();
    if (padding > 0) {
        imageRope = at::cat({imageRope, ropeFor({{.count = padding, .step = 0}, {}, {}})}, 1);
        image = at::cat({image, m_imagePadding.to(type).expand({image.size(0), padding, -1})}, 1);
    }
    for (const Block& block : m_imageRefiner)
        image = runBlock(block, image, imageRope, sharedTime);

    at::Tensor text = m_textIn(m_textNorm(inputs.conditioning.at("text")));
    text = at::addcmul(m_textPadding - m_textPadding * mask, text.to(at::kFloat), mask).to(type);
    for (const Block& block : m_textRefiner)
        text = runBlock(block, text, textRope);

    at::Tensor tokens = at::cat({image, text}, 1);
    const at::Tensor rope = at::cat({imageRope, textRope}, 1);
    for (const Block& block : m_blocks)
        tokens = runBlock(block, tokens, rope, sharedTime);

    const at::Tensor scale = m_lastModulation(at::silu(timeEmbedding));
    tokens = m_out(modulate(tokens.narrow(1, 0, imageTokens), at::zeros(scale.sizes(), scale.options()), scale, 1e-6));
    return toImage(transposeValues(tokens * -1, 4), patches);
}

} // namespace burnish
