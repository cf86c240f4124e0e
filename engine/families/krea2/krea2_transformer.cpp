#include "families/krea2/krea2_transformer.h"

#include "compute/attention.h"

namespace burnish {

Krea2Config::Krea2Config(const ConfigFile& file)
    : channels(file.count("in_channels", 64)), blocks(file.count("num_layers", 28)),
      layerwiseBlocks(file.count("num_layerwise_text_blocks", 2)),
      refinerBlocks(file.count("num_refiner_text_blocks", 2)), textStates(file.count("num_text_layers", 12)),
      timeWidth(file.count("timestep_embed_dim", 256)), ropeTheta(file.number("rope_theta", 1000)) {
    const double epsilon = file.number("norm_eps", 1e-5);
    const int64_t heads = file.count("num_attention_heads", 48);
    const int64_t headDim = file.count("attention_head_dim", 128);
    block = {heads * headDim, heads, file.divisor("num_key_value_heads", 12, heads),
             file.count("intermediate_size", 16384), epsilon};
    const int64_t textWidth = file.count("text_hidden_dim", 2560);
    const int64_t textHeads = file.divisor("text_num_attention_heads", 20, textWidth);
    textBlock = {textWidth, textHeads, file.divisor("text_num_key_value_heads", 20, textHeads),
                 file.count("text_intermediate_size", 6912), epsilon};
    axisDims = readAxisDims(file, "axes_dims_rope", {32, 48, 48}, headDim);
}

Krea2Transformer::Block::Block(const Weights& weights, const Krea2Config::Block& config, Modulation modulation)
    : m_attentionNorm(weights / "norm1", config.width, config.normEpsilon, NormWeight::ZeroCentred),
      m_projections({{weights / "attn.to_q", config.width, config.width, Bias::Absent},
                     {weights / "attn.to_k", config.width, config.width / config.heads * config.kvHeads, Bias::Absent},
                     {weights / "attn.to_v", config.width, config.width / config.heads * config.kvHeads, Bias::Absent},
                     {weights / "attn.to_gate", config.width, config.width, Bias::Absent}}),
      m_queryNorm(weights / "attn.norm_q", config.width / config.heads, config.normEpsilon, RopeLayout::Interleaved,
                  NormWeight::ZeroCentred),
      m_keyNorm(weights / "attn.norm_k", config.width / config.heads, config.normEpsilon, RopeLayout::Interleaved,
                NormWeight::ZeroCentred),
      m_out(weights / "attn.to_out.0", config.width, config.width, Bias::Absent),
      m_mlpNorm(weights / "norm2", config.width, config.normEpsilon, NormWeight::ZeroCentred),
      m_mlpIn(std::vector{Linear(weights / "ff.gate", config.width, config.hiddenWidth, Bias::Absent),
                          Linear(weights / "ff.up", config.width, config.hiddenWidth, Bias::Absent)}),
      m_mlpOut(weights / "ff.down", config.hiddenWidth, config.width, Bias::Absent), m_heads(config.heads) {
    if (modulation == Modulation::ByTime)
        m_modulationBias = (weights / "scale_shift_table").constant({6, config.width}).flatten();
}

at::Tensor Krea2Transformer::Block::selfAttention(const at::Tensor& normed, const at::Tensor& rope) const {
    const Tensors parts = m_projections(normed);
    const int64_t headDim = normed.size(2) / m_heads;
    const at::Tensor output =
        attention(m_queryNorm(parts[0], rope), repeatKvHeads(m_keyNorm(parts[1], rope), m_heads, headDim),
                  repeatKvHeads(parts[2], m_heads, headDim), m_heads);
    return m_out(output * parts[3].sigmoid());
}

at::Tensor Krea2Transformer::Block::mlp(const at::Tensor& normed) const {
    const Tensors hidden = m_mlpIn(normed);
    return m_mlpOut(clampToFp16(swiglu(hidden[0], hidden[1])));
}

at::Tensor Krea2Transformer::Block::operator()(const at::Tensor& input) const {
    const at::Tensor tokens = input + selfAttention(m_attentionNorm.scaled(input), {});
    return tokens + clampToFp16(mlp(m_mlpNorm.scaled(tokens)));
}

at::Tensor Krea2Transformer::Block::operator()(const at::Tensor& input, const at::Tensor& rope,
                                               const at::Tensor& modulation) const {
    const Tensors parts = (modulation + m_modulationBias).chunk(6, 2); // Twice a scale, a shift and a gate.
    const at::ScalarType type = input.scalar_type();
    const at::Tensor tokens =
        addGated(input, parts[2].to(type), selfAttention(m_attentionNorm.scaled(input, parts[0] + 1, parts[1]), rope));
    return addGated(tokens, parts[5].to(type), mlp(m_mlpNorm.scaled(tokens, parts[3] + 1, parts[4])));
}

Krea2Transformer::Krea2Transformer(const Weights& weights, const Krea2Config& config)
    : m_config(config), m_imageIn(weights / "img_in", config.channels, config.block.width),
      m_timeIn(weights / "time_embed.linear_1", config.timeWidth, config.block.width),
      m_timeOut(weights / "time_embed.linear_2", config.block.width, config.block.width),
      m_modulation(weights / "time_mod_proj", config.block.width, 6 * config.block.width),
      m_projector(weights / "text_fusion.projector", config.textStates, 1, Bias::Absent),
      m_textNorm(weights / "txt_in.norm", config.textBlock.width, config.block.normEpsilon, NormWeight::ZeroCentred),
      m_textIn(weights / "txt_in.linear_1", config.textBlock.width, config.block.width),
      m_textOut(weights / "txt_in.linear_2", config.block.width, config.block.width),
      m_lastModulationBias((weights / "final_layer.scale_shift_table").constant({2, config.block.width})),
      m_lastNorm(weights / "final_layer.norm", config.block.width, config.block.normEpsilon, NormWeight::ZeroCentred),
      m_out(weights / "final_layer.linear", config.block.width, config.channels) {
    using enum Block::Modulation;
    for (int64_t index = 0; index < config.layerwiseBlocks; ++index)
        m_layerwiseBlocks.emplace_back((weights / "text_fusion.layerwise_blocks" / index).asBlock(), config.textBlock,
                                       None);
    for (int64_t index = 0; index < config.refinerBlocks; ++index)
        m_refinerBlocks.emplace_back((weights / "text_fusion.refiner_blocks" / index).asBlock(), config.textBlock,
                                     None);
    for (int64_t index = 0; index < config.blocks; ++index)
        m_blocks.emplace_back((weights / "transformer_blocks" / index).asBlock(), config.block, ByTime);
    for (const char* unused : {"last.down", "last.up"}) // In some of ComfyUI's files.
        (weights / unused).ignore();
}

// In the layerwise blocks, each token's states are a sequence of their own.
at::Tensor Krea2Transformer::fuseText(const at::Tensor& states) const {
    at::Tensor tokens = widenFp16(states).reshape({-1, m_config.textStates, m_config.textBlock.width});
    for (const Block& block : m_layerwiseBlocks)
        tokens = runBlock(block, tokens);
    tokens = widenFp16(m_projector(tokens.transpose(1, 2))).view({states.size(0), states.size(1), -1});
    for (const Block& block : m_refinerBlocks)
        tokens = runBlock(block, tokens);
    return m_textOut(at::gelu(m_textIn(m_textNorm.scaled(tokens)), "tanh"));
}

at::Tensor Krea2Transformer::operator()(const FlowInputs& inputs) const {
    const at::Tensor& patches = inputs.patches;
    const at::Tensor time =
        m_timeOut(at::gelu(m_timeIn(sinusoidalEmbedding(inputs.times, m_config.timeWidth)), "tanh")).unsqueeze(1);
    const at::Tensor modulation = m_modulation(at::gelu(time, "tanh")).to(at::kFloat);
    const at::Tensor text = fuseText(inputs.conditioning.at("text"));

    // All the text is at the origin.
    const at::Tensor positions = at::cat({gridPositions({{.count = text.size(1), .step = 0}, {}, {}}, patches.device()),
                                          gridPositions({{}, {patches.size(2)}, {patches.size(3)}}, patches.device())});
    const at::Tensor rope = ropeTable(positions, m_config.axisDims, m_config.ropeTheta);
    at::Tensor tokens = widenFp16(at::cat({text, m_imageIn(toTokens(patches))}, 1));
    for (const Block& block : m_blocks)
        tokens = runBlock(block, tokens, rope, modulation);

    const Tensors scaleAndShift = (time + m_lastModulationBias).chunk(2, 1);
    return toImage(m_out(m_lastNorm.scaled(tokens.slice(1, text.size(1)), scaleAndShift[0] + 1, scaleAndShift[1])),
                   patches);
}

} // namespace burnish
