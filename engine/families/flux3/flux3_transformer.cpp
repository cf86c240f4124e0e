#include "families/flux3/flux3_transformer.h"

#include "compute/attention.h"
#include "core/text.h"

namespace burnish {

Flux3Config::Flux3Config(const ConfigFile& file)
    : channels(file.count("in_channels", 128)), modeBlocks(file.count("num_layers", 5)),
      jointBlocks(file.count("num_single_layers", 28)), heads(file.count("num_attention_heads", 24)),
      headDim(file.count("attention_head_dim", 128)), hiddenWidth(file.multipleOf(width(), "mlp_ratio", 3)),
      textWidth(file.count("joint_attention_dim", 20480)), timeWidth(file.count("timestep_channels", 256)),
      axisDims(readAxisDims(file, "axes_dims_rope", Shape(4, 32), headDim)),
      ropeTheta(file.number("rope_theta", 10000)), normEpsilon(file.number("eps", 1e-6)),
      isFlowMap(file.flag("flow_map", false)) {
    file.requireDefaults(concat(R"({"cond_in_channels": )", channels, "}"));
}

Flux3Transformer::Block::Block(const Weights& weights, const Flux3Config& config)
    : m_projections({{weights / "attn.to_q", config.width(), config.width(), Bias::Absent},
                     {weights / "attn.to_k", config.width(), config.width(), Bias::Absent},
                     {weights / "attn.to_v", config.width(), config.width(), Bias::Absent},
                     {weights / "ff.linear_in", config.width(), 2 * config.hiddenWidth, Bias::Absent}}),
      m_queryNorm(weights / "attn.norm_q", config.headDim, config.normEpsilon, RopeLayout::Interleaved),
      m_keyNorm(weights / "attn.norm_k", config.headDim, config.normEpsilon, RopeLayout::Interleaved),
      m_attentionOut(weights / "attn.to_out.0", config.width(), config.width(), Bias::Absent),
      m_mlpOut(weights / "ff.linear_out", config.hiddenWidth, config.width(), Bias::Absent), m_heads(config.heads),
      m_epsilon(config.normEpsilon) {}

// As runBlock, for any number of spans.
at::Tensor Flux3Transformer::Block::run(const at::Tensor& tokens, const at::Tensor& rope, const Shape& lengths,
                                        const Tensors& modulations) const {
    Tensors inputs{tokens, rope};
    inputs.insert(inputs.end(), modulations.begin(), modulations.end());
    return GradientCheckpointing::run(
        [this, lengths](const Tensors& given) {
            return forward(given[0], given[1], lengths, std::span(given).subspan(2));
        },
        inputs);
}

at::Tensor Flux3Transformer::Block::forward(const at::Tensor& tokens, const at::Tensor& rope, const Shape& lengths,
                                            std::span<const at::Tensor> modulations) const {
    const auto spansOf = [&](const at::Tensor& all) {
        return lengths.size() == 1 ? Tensors{all} : all.split_with_sizes(lengths, 1);
    };
    Tensors spans = spansOf(tokens);
    Tensors normed;
    Tensors gates;
    for (size_t index = 0; index < spans.size(); ++index) {
        const Tensors modulation = modulations[index].to(tokens.scalar_type()).chunk(3, 2);
        normed.push_back(modulate(spans[index], modulation[0], modulation[1], m_epsilon));
        gates.push_back(modulation[2]);
    }
    const Tensors parts = m_projections(catTokens(normed));
    const at::Tensor attentionOutput =
        attention(m_queryNorm(parts[0], rope), m_keyNorm(parts[1], rope), parts[2], m_heads);
    const Tensors changes = spansOf(m_attentionOut(attentionOutput) + m_mlpOut(swiglu(parts[3])));
    for (size_t index = 0; index < spans.size(); ++index)
        spans[index] = addGated(spans[index], gates[index], changes[index]);
    return catTokens(spans);
}

Flux3Transformer::Mode Flux3Transformer::readMode(const Weights& weights, const Flux3Config& config,
                                                  const std::string& name) {
    const bool isText = name == "txt";
    const int64_t width = config.width();
    Mode mode{{isText ? weights / "context_embedder" : weights / "x_embedders" / name,
               isText ? config.textWidth : config.channels, width, Bias::Absent},
              {weights / "early_stream_modulations" / name / "linear", width, 3 * width, Bias::Absent},
              {weights / "single_stream_modulations" / name / "linear", width, 3 * width, Bias::Absent}};
    const Weights blocks = isText ? weights / "txt_mode_blocks" : weights / "mode_blocks" / name;
    for (int64_t index = 0; index < config.modeBlocks; ++index)
        mode.blocks.emplace_back((blocks / index).asBlock(), config);
    return mode;
}

Flux3Transformer::Flux3Transformer(const Weights& weights, const Flux3Config& config)
    : m_config(config), m_time(weights / "timestep_embedder", config.timeWidth, config.width(), Bias::Absent),
      m_text(readMode(weights, config, "txt")), m_image(readMode(weights, config, "image")),
      m_references(readMode(weights, config, "image_cond")),
      m_lastModulation(weights / "norm_out.linear", config.width(), 2 * config.width(), Bias::Absent),
      m_out(weights / "proj_out", config.width(), config.channels, Bias::Absent) {
    if (config.isFlowMap)
        m_targetTime.emplace(weights / "target_timestep_embedder", config.timeWidth, config.width(), Bias::Absent);
    for (int64_t index = 0; index < config.jointBlocks; ++index)
        m_jointBlocks.emplace_back((weights / "single_transformer_blocks" / index).asBlock(), config);
    (weights / "repa_projectors").ignore();
}

at::Tensor Flux3Transformer::operator()(const FlowInputs& inputs) const {
    const at::Tensor& patches = inputs.patches;
    const at::Tensor& times = inputs.times;
    const Conditioning& conditioning = inputs.conditioning;
    const auto embedded = [this](const EmbeddingMlp& mlp, const at::Tensor& numbers) {
        return mlp(sinusoidalEmbedding(numbers, m_config.timeWidth)).unsqueeze(1);
    };
    at::Tensor imageTime = embedded(m_time, times);
    at::Tensor cleanTime = embedded(m_time, times * 0); // The text's and the references'.
    if (m_targetTime) { // Training has no target but the time itself, which gives the plain velocity.
        const at::Tensor target =
            embedded(*m_targetTime, conditioning.contains(targetTimesKey) ? conditioning.at(targetTimesKey) : times);
        imageTime = imageTime + target;
        cleanTime = cleanTime + target;
    }
    imageTime = at::silu(imageTime);
    cleanTime = at::silu(cleanTime);

    Tensors spans;
    Tensors ropes;
    Tensors modulations;
    Shape lengths;
    const auto addMode = [&](const Mode& mode, const at::Tensor& input, const at::Tensor& positions,
                             const at::Tensor& time) {
        const at::Tensor rope = ropeTable(positions, m_config.axisDims, m_config.ropeTheta);
        const at::Tensor modulation = mode.ownModulation(time);
        at::Tensor tokens = widenFp16(mode.in(input));
        for (const Block& block : mode.blocks)
            tokens = block.run(tokens, rope, {input.size(1)}, {modulation});
        spans.push_back(tokens);
        ropes.push_back(rope);
        modulations.push_back(mode.jointModulation(time));
        lengths.push_back(input.size(1));
    };
    // Rows and columns count in halves. Along the last axis, the text counts up from 0, and references down from -1.
    const auto positionsOf = [](const at::Tensor& image, double last) {
        return gridPositions({{}, {image.size(2), 0, 0.5}, {image.size(3), 0, 0.5}, {.first = last}}, image.device());
    };
    const at::Tensor& text = conditioning.at("text");
    addMode(m_text, text, gridPositions({{}, {}, {}, {text.size(1)}}, patches.device()), cleanTime);
    addMode(m_image, toTokens(patches), positionsOf(patches, 0), imageTime);
    if (!inputs.references.empty()) {
        Tensors tokens;
        Tensors positions;
        for (const at::Tensor& reference : inputs.references) {
            tokens.push_back(toTokens(reference));
            positions.push_back(positionsOf(reference, -static_cast<double>(tokens.size())));
        }
        addMode(m_references, catTokens(tokens), at::cat(positions), cleanTime);
    }

    at::Tensor tokens = catTokens(spans);
    const at::Tensor rope = catTokens(ropes);
    for (const Block& block : m_jointBlocks)
        tokens = block.run(tokens, rope, lengths, modulations);

    const Tensors scaleAndShift = m_lastModulation(imageTime).chunk(2, 2);
    tokens =
        modulate(tokens.narrow(1, lengths[0], lengths[1]), scaleAndShift[1], scaleAndShift[0], m_config.normEpsilon);
    return toImage(m_out(tokens), patches);
}

} // namespace burnish
