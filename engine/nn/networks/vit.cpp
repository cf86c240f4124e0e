#include "nn/networks/vit.h"

#include "compute/attention.h"
#include "core/text.h"

namespace burnish {

VitConfig::VitConfig(const ConfigFile& file)
    : patchSide(file.count("patch_size", 14)), gridSide(file.count("image_size", 224) / patchSide),
      width(file.count("hidden_size", 768)), hiddenWidth(width * file.count("mlp_ratio", 4)),
      layers(file.count("num_hidden_layers", 12)), heads(file.count("num_attention_heads", 12)),
      normEpsilon(file.number("layer_norm_eps", 1e-6)) {
    file.requireDefaults(R"({"model_type": "dinov2", "hidden_act": "gelu", "num_channels": 3, "qkv_bias": true,
                             "use_swiglu_ffn": false})");
    if (width % heads != 0)
        throw file.unsupported("num_attention_heads", concat("a divisor of the width, ", width));
}

VisionTransformer::Block::Block(const Weights& weights, const VitConfig& config)
    : m_norm1(weights / "norm1", config.width, config.normEpsilon),
      m_queryKeyValue({{weights / "attention.attention.query", config.width, config.width},
                       {weights / "attention.attention.key", config.width, config.width},
                       {weights / "attention.attention.value", config.width, config.width}}),
      m_out(weights / "attention.output.dense", config.width, config.width),
      m_attentionScale((weights / "layer_scale1.lambda1").constant({config.width})),
      m_norm2(weights / "norm2", config.width, config.normEpsilon),
      m_mlpIn(weights / "mlp.fc1", config.width, config.hiddenWidth),
      m_mlpOut(weights / "mlp.fc2", config.hiddenWidth, config.width),
      m_mlpScale((weights / "layer_scale2.lambda1").constant({config.width})), m_heads(config.heads) {}

at::Tensor VisionTransformer::Block::operator()(const at::Tensor& input) const {
    const Tensors qkv = m_queryKeyValue(m_norm1(input));
    const at::Tensor tokens = input + m_attentionScale * m_out(attention(qkv[0], qkv[1], qkv[2], m_heads));
    return tokens + m_mlpScale * m_mlpOut(at::gelu(m_mlpIn(m_norm2(tokens))));
}

VisionTransformer::VisionTransformer(const Weights& weights, const VitConfig& config)
    : m_gridSide(config.gridSide), m_patches(weights / "embeddings.patch_embeddings.projection", 3, config.width,
                                             {.size = config.patchSide, .stride = config.patchSide, .padding = 0}),
      m_classToken((weights / "embeddings.cls_token").constant({1, 1, config.width})),
      m_positions(
          (weights / "embeddings.position_embeddings").constant({1, 1 + m_gridSide * m_gridSide, config.width})),
      m_finalNorm(weights / "layernorm", config.width, config.normEpsilon) {
    (weights / "embeddings.mask_token").ignore();
    for (int64_t index = 0; index < config.layers; ++index)
        m_blocks.emplace_back(weights / "encoder.layer" / index, config);
}

// The patches' position embeddings, interpolated to a grid of [rows, columns].
at::Tensor VisionTransformer::positionsFor(at::IntArrayRef grid) const {
    const at::Tensor trained = toChannelsFirst(m_positions.slice(1, 1).unflatten(1, {m_gridSide, m_gridSide}));
    return toTokens(at::upsample_bicubic2d(trained, grid, false));
}

at::Tensor VisionTransformer::operator()(const at::Tensor& pixels) const {
    const at::Tensor patches = m_patches(pixels);
    const at::Tensor classToken = (m_classToken + m_positions.slice(1, 0, 1)).expand({pixels.size(0), -1, -1});
    at::Tensor tokens = at::cat({classToken, toTokens(patches) + positionsFor(patches.sizes().slice(2))}, 1);
    for (const Block& block : m_blocks)
        tokens = runBlock(block, tokens);
    return m_finalNorm(tokens);
}

} // namespace burnish
