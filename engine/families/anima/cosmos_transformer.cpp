#include "families/anima/cosmos_transformer.h"

#include "compute/attention.h"
#include "core/text.h"

namespace burnish {
namespace {

constexpr double cosmosEpsilon = 1e-6;
constexpr int64_t paddingMaskValues = 4; // One more channel, which is all zeros.

Linear readSquare(const Weights& weights, const CosmosConfig& config) {
    return {weights, config.width(), config.width(), Bias::Absent};
}

QkNormRope readHeadNorm(const Weights& weights, const CosmosConfig& config) {
    return {weights, config.headDim, cosmosEpsilon, RopeLayout::RotateHalf};
}

} // namespace

CosmosConfig::CosmosConfig(const ConfigFile& file)
    : channels(4 * file.count("in_channels", 16)), blocks(file.count("num_layers", 28)),
      heads(file.count("num_attention_heads", 32)), headDim(file.count("attention_head_dim", 128)),
      hiddenWidth(file.multipleOf(width(), "mlp_ratio", 4)), textWidth(file.count("text_embed_dim", 1024)),
      modulationRank(file.count("adaln_lora_dim", 256)) {
    file.requireDefaults(concat(R"({"patch_size": [1, 2, 2], "concat_padding_mask": true, "extra_pos_embed_type": null,
                                    "use_crossattn_projection": false, "img_context_dim_in": null, "out_channels": )",
                                channels / 4, "}"));
    if (headDim < 12 || headDim % 2 != 0)
        throw file.unsupported("attention_head_dim", "an even number from 12");
    const std::vector<double> scales = file.numbers("rope_scale");
    if (scales.size() != 3 || scales[1] != scales[2] || scales[1] <= 0)
        throw file.unsupported("rope_scale", "three positive numbers, the last two equal");
    const int64_t spatial = headDim / 6 * 2;
    axisDims = {headDim - 2 * spatial, spatial, spatial};
    ropeTheta =
        10'000 * std::pow(scales[1], static_cast<double>(spatial) / static_cast<double>(spatial - 2)); // NTK scaling.
}

CosmosTransformer::Block::Block(const Weights& weights, const CosmosConfig& config)
    : m_modulationDown({{weights / "norm1.linear_1", config.width(), config.modulationRank, Bias::Absent},
                        {weights / "norm2.linear_1", config.width(), config.modulationRank, Bias::Absent},
                        {weights / "norm3.linear_1", config.width(), config.modulationRank, Bias::Absent}}),
      m_modulationUp{{{weights / "norm1.linear_2", config.modulationRank, 3 * config.width(), Bias::Absent},
                      {weights / "norm2.linear_2", config.modulationRank, 3 * config.width(), Bias::Absent},
                      {weights / "norm3.linear_2", config.modulationRank, 3 * config.width(), Bias::Absent}}},
      m_queryKeyValue({readSquare(weights / "attn1.to_q", config), readSquare(weights / "attn1.to_k", config),
                       readSquare(weights / "attn1.to_v", config)}),
      m_queryNorm(readHeadNorm(weights / "attn1.norm_q", config)),
      m_keyNorm(readHeadNorm(weights / "attn1.norm_k", config)), m_out(readSquare(weights / "attn1.to_out.0", config)),
      m_crossQuery(readSquare(weights / "attn2.to_q", config)),
      m_crossKeyValue(std::vector{Linear(weights / "attn2.to_k", config.textWidth, config.width(), Bias::Absent),
                                  Linear(weights / "attn2.to_v", config.textWidth, config.width(), Bias::Absent)}),
      m_crossQueryNorm(readHeadNorm(weights / "attn2.norm_q", config)),
      m_crossKeyNorm(readHeadNorm(weights / "attn2.norm_k", config)),
      m_crossOut(readSquare(weights / "attn2.to_out.0", config)),
      m_mlpIn(weights / "ff.net.0.proj", config.width(), config.hiddenWidth, Bias::Absent),
      m_mlpOut(weights / "ff.net.2", config.hiddenWidth, config.width(), Bias::Absent), m_heads(config.heads) {}

at::Tensor CosmosTransformer::Block::operator()(const at::Tensor& input, const at::Tensor& text, const at::Tensor& rope,
                                                const at::Tensor& time, const at::Tensor& modulation) const {
    const Tensors low = m_modulationDown(time);
    const at::Tensor own =
        at::cat({m_modulationUp[0](low[0]), m_modulationUp[1](low[1]), m_modulationUp[2](low[2])}, 1);
    // Three times a shift, a scale and a gate.
    const Tensors parts = (own + modulation).to(input.scalar_type()).flatten(1).unsqueeze(1).chunk(9, 2);

    const Tensors qkv = m_queryKeyValue(modulate(input, parts[0], parts[1], cosmosEpsilon));
    at::Tensor tokens = addGated(input, parts[2],
                                 m_out(attention(m_queryNorm(qkv[0], rope), m_keyNorm(qkv[1], rope), qkv[2], m_heads)));

    const at::Tensor query = m_crossQueryNorm(m_crossQuery(modulate(tokens, parts[3], parts[4], cosmosEpsilon)), {});
    const Tensors keyValue = m_crossKeyValue(text);
    tokens =
        addGated(tokens, parts[5], m_crossOut(attention(query, m_crossKeyNorm(keyValue[0], {}), keyValue[1], m_heads)));
    return addGated(tokens, parts[8], m_mlpOut(at::gelu(m_mlpIn(modulate(tokens, parts[6], parts[7], cosmosEpsilon)))));
}

CosmosTransformer::CosmosTransformer(const Weights& weights, const CosmosConfig& config)
    : m_config(config),
      m_imageIn(weights / "patch_embed.proj", config.channels + paddingMaskValues, config.width(), Bias::Absent),
      m_timeNorm(weights / "time_embed.norm", config.width(), cosmosEpsilon),
      m_timeIn(readSquare(weights / "time_embed.t_embedder.linear_1", config)),
      m_timeOut(weights / "time_embed.t_embedder.linear_2", config.width(), 3 * config.width(), Bias::Absent),
      m_lastModulationDown(weights / "norm_out.linear_1", config.width(), config.modulationRank, Bias::Absent),
      m_lastModulationUp(weights / "norm_out.linear_2", config.modulationRank, 2 * config.width(), Bias::Absent),
      m_out(weights / "proj_out", config.width(), config.channels, Bias::Absent) {
    for (int64_t index = 0; index < config.blocks; ++index)
        m_blocks.emplace_back((weights / "transformer_blocks" / index).asBlock(), config);
}

// Its time runs from 0 to 1.
at::Tensor CosmosTransformer::operator()(const FlowInputs& inputs) const {
    const at::Tensor& patches = inputs.patches;
    const at::Tensor sinusoids = sinusoidalEmbedding(inputs.times / 1000, m_config.width()).unsqueeze(1);
    const at::Tensor modulation = m_timeOut(at::silu(m_timeIn(sinusoids)));
    const at::Tensor time = at::silu(m_timeNorm(sinusoids));
    const at::Tensor rope = ropeTable(gridPositions({{}, {patches.size(2)}, {patches.size(3)}}, patches.device()),
                                      m_config.axisDims, m_config.ropeTheta);

    at::Tensor tokens = widenFp16(m_imageIn(at::constant_pad_nd(toTokens(patches), {0, paddingMaskValues})));
    for (const Block& block : m_blocks)
        tokens = runBlock(block, tokens, inputs.conditioning.at("text"), rope, time, modulation);

    const Tensors shiftAndScale =
        (m_lastModulationUp(m_lastModulationDown(time)) + modulation.narrow(2, 0, 2 * m_config.width())).chunk(2, 2);
    return toImage(transposeValues(m_out(modulate(tokens, shiftAndScale[0], shiftAndScale[1], cosmosEpsilon)), 4),
                   patches);
}

} // namespace burnish
