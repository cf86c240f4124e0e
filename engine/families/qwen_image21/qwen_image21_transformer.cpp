#include "families/qwen_image21/qwen_image21_transformer.h"

#include "compute/attention.h"
#include "core/text.h"

namespace burnish {
namespace {

constexpr int64_t qwenTimeFrequencies = 256;

} // namespace

QwenImage21Config::QwenImage21Config(const ConfigFile& file)
    : channels(file.count("in_channels", 64)), blocks(file.count("num_layers", 32)),
      heads(file.count("num_attention_heads", 32)), headDim(file.count("attention_head_dim", 128)),
      hiddenWidth(file.multipleOf(width(), "mlp_ratio", 3)), textWidth(file.count("context_in_dim", 4096)),
      axisDims(readAxisDims(file, "axes_dims_rope", {16, 56, 56}, headDim)), normEpsilon(file.number("eps", 1e-6)) {
    file.requireDefaults(concat(R"({"patch_size": 1, "causal_condition": true, "out_channels": )", channels, "}"));
}

std::string textBeforeKey(size_t reference) {
    return concat("text_before_", reference);
}

QwenImage21Transformer::Block::Block(const Weights& weights, const QwenImage21Config& config)
    : m_queryKeyValue({{weights / "attn.to_q", config.width(), config.width(), Bias::Absent},
                       {weights / "attn.to_k", config.width(), config.width(), Bias::Absent},
                       {weights / "attn.to_v", config.width(), config.width(), Bias::Absent}}),
      m_queryNorm(weights / "attn.norm_q", config.headDim, config.normEpsilon, RopeLayout::Interleaved),
      m_keyNorm(weights / "attn.norm_k", config.headDim, config.normEpsilon, RopeLayout::Interleaved),
      m_out(weights / "attn.to_out.0", config.width(), config.width(), Bias::Absent),
      m_mlpIn(std::vector{Linear(weights / "img_mlp.gate_layer", config.width(), config.hiddenWidth, Bias::Absent),
                          Linear(weights / "img_mlp.proj", config.width(), config.hiddenWidth, Bias::Absent)}),
      m_mlpOut(weights / "img_mlp.out", config.hiddenWidth, config.width(), Bias::Absent), m_heads(config.heads),
      m_epsilon(config.normEpsilon) {}

// No call takes a mask, which would rule out flash attention. Each image attends to all up to its own end, and the text
// takes its rows from one causal call on the prefix.
at::Tensor QwenImage21Transformer::Block::selfAttention(const at::Tensor& normed, const at::Tensor& rope,
                                                        const std::vector<Span>& spans) const {
    const Tensors qkv = m_queryKeyValue(normed);
    const at::Tensor query = m_queryNorm(qkv[0], rope);
    const at::Tensor key = m_keyNorm(qkv[1], rope);
    const auto attentionOver = [&](int64_t start, int64_t end, Mask mask) {
        return attention(query.slice(1, start, end), key.slice(1, 0, end), qkv[2].slice(1, 0, end), m_heads, mask);
    };
    const at::Tensor causal = attentionOver(0, spans.back().start, Mask::Causal);
    Tensors outputs;
    for (const auto& [start, length, isImage] : spans)
        outputs.push_back(isImage ? attentionOver(start, start + length, Mask::None) : causal.narrow(1, start, length));
    return m_out(catTokens(outputs));
}

at::Tensor QwenImage21Transformer::Block::operator()(const std::vector<Span>& spans, const at::Tensor& input,
                                                     const at::Tensor& rope, const at::Tensor& modulation) const {
    const Shape lengths{spans.back().start, spans.back().length};
    // For the prefix and then the image, twice a scale and a gate.
    const Tensors factors = modulation.flatten(1).unsqueeze(1).chunk(8, 2);
    const at::Tensor noShift = at::zeros(factors[0].sizes(), input.device());
    Tensors parts = input.split_with_sizes(lengths, 1);
    const auto normed = [&](size_t scale) {
        return catTokens({modulate(parts[0], noShift, factors[scale], m_epsilon),
                          modulate(parts[1], noShift, factors[4 + scale], m_epsilon)});
    };
    const auto add = [&](size_t gate, const at::Tensor& change) {
        const Tensors changes = change.split_with_sizes(lengths, 1);
        parts = {addGated(parts[0], factors[gate], changes[0]), addGated(parts[1], factors[4 + gate], changes[1])};
    };
    add(1, selfAttention(normed(0), rope, spans));
    const Tensors hidden = m_mlpIn(normed(2));
    add(3, m_mlpOut(clampToFp16(swiglu(hidden[0], hidden[1]))));
    return catTokens(parts);
}

QwenImage21Transformer::QwenImage21Transformer(const Weights& weights, const QwenImage21Config& config)
    : m_config(config),
      m_time(weights / "time_text_embed.timestep_embedder", qwenTimeFrequencies, config.width(), Bias::Absent),
      m_modulation(weights / "modulation.1", config.width(), 4 * config.width(), Bias::Absent),
      m_textNorm(weights / "txt_in.text_norm", config.textWidth, config.normEpsilon, NormWeight::ZeroCentred),
      m_textIn(weights / "txt_in.in_layer", config.textWidth, config.width(), Bias::Absent),
      m_textOut(weights / "txt_in.out_layer", config.width(), config.width(), Bias::Absent),
      m_imageIn(weights / "img_in", config.channels, config.width(), Bias::Absent),
      m_lastScale(weights / "norm_out.linear", config.width(), config.width(), Bias::Absent),
      m_out(weights / "proj_out", config.width(), config.channels, Bias::Absent) {
    for (int64_t index = 0; index < config.blocks; ++index)
        m_blocks.emplace_back((weights / "transformer_blocks" / index).asBlock(), config);
}

at::Tensor QwenImage21Transformer::operator()(const FlowInputs& inputs) const {
    const Conditioning& conditioning = inputs.conditioning;
    Tensors embedded;
    std::vector<Span> spans;
    MultimodalPositions positions(MultimodalPositions::Origin::Centre, inputs.patches.device());
    const auto addSpan = [&](const at::Tensor& tokens, bool isImage) {
        spans.push_back({spans.empty() ? 0 : spans.back().start + spans.back().length, tokens.size(1), isImage});
        embedded.push_back(tokens);
    };
    const auto addText = [&](const at::Tensor& states) {
        addSpan(m_textOut(at::gelu(m_textIn(m_textNorm(states)), "tanh")), false);
        positions.addText(states.size(1));
    };
    const auto addImage = [&](const at::Tensor& latents) {
        addSpan(m_imageIn(toTokens(latents)), true);
        positions.addImage(latents.size(2), latents.size(3));
    };
    for (size_t index = 0; index < inputs.references.size(); ++index) {
        if (conditioning.contains(textBeforeKey(index))) // A memory forecast leaves these few tokens out.
            addText(conditioning.at(textBeforeKey(index)));
        addImage(inputs.references[index]);
    }
    addText(conditioning.at("text"));
    addImage(inputs.patches);

    at::Tensor tokens = widenFp16(catTokens(embedded));
    const at::Tensor rope = ropeTable(positions.all(), m_config.axisDims, 10'000);
    const at::Tensor times =
        at::silu(m_time(sinusoidalEmbedding(at::stack({inputs.times * 0, inputs.times}, 1), qwenTimeFrequencies)));
    const Tensors factors = m_modulation(times).chunk(4, 2);
    const at::Tensor modulation =
        at::cat({factors[0], factors[1].tanh(), factors[2], factors[3].tanh()}, 2).to(tokens.scalar_type());
    for (const Block& block : m_blocks)
        tokens = runBlock(std::bind_front(std::cref(block), spans), tokens, rope, modulation);

    const at::Tensor scale = m_lastScale(times.slice(1, 1));
    tokens = modulate(tokens.slice(1, spans.back().start), at::zeros(scale.sizes(), scale.options()), scale,
                      m_config.normEpsilon);
    return toImage(m_out(tokens), inputs.patches);
}

} // namespace burnish
