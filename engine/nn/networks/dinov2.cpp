#include "nn/networks/dinov2.h"

namespace burnish {
namespace {

VitConfig readDinov2Config(const ConfigFile& file) {
    file.requireDefaults(R"({"model_type": "dinov2", "hidden_act": "gelu", "num_channels": 3, "qkv_bias": true,
                             "use_swiglu_ffn": false})");
    const int64_t patchSide = file.count("patch_size", 14);
    const int64_t width = file.count("hidden_size", 768);
    return {.patchSide = patchSide,
            .gridSide = file.count("image_size", 224) / patchSide,
            .width = width,
            .hiddenWidth = width * file.count("mlp_ratio", 4),
            .layers = file.count("num_hidden_layers", 12),
            .heads = file.divisor("num_attention_heads", 12, width),
            .normEpsilon = file.number("layer_norm_eps", 1e-6)};
}

} // namespace

Dinov2::Dinov2(const Weights& weights, const ConfigFile& file)
    : m_config(readDinov2Config(file)),
      m_patches(weights / "embeddings.patch_embeddings.projection", 3, m_config.width, m_config.patchKernel()),
      m_classToken((weights / "embeddings.cls_token").constant({1, 1, m_config.width})),
      m_positions((weights / "embeddings.position_embeddings")
                      .constant({1, 1 + m_config.gridSide * m_config.gridSide, m_config.width})),
      m_blocks(readVitBlocks(
          weights / "encoder.layer", m_config,
          {.queryKeyValue = {"attention.attention.query", "attention.attention.key", "attention.attention.value"},
           .out = "attention.output.dense",
           .attentionScale = "layer_scale1.lambda1",
           .mlpScale = "layer_scale2.lambda1"})),
      m_finalNorm(weights / "layernorm", m_config.width, m_config.normEpsilon) {
    (weights / "embeddings.mask_token").ignore();
}

// The patches' position embeddings, interpolated to a grid of [rows, columns].
at::Tensor Dinov2::positionsFor(at::IntArrayRef grid) const {
    const at::Tensor trained = toChannelsFirst(m_positions.slice(1, 1).unflatten(1, {m_config.gridSide, -1}));
    return toTokens(at::upsample_bicubic2d(trained, grid, false));
}

at::Tensor Dinov2::operator()(const at::Tensor& pixels) const {
    const at::Tensor patches = m_patches(pixels);
    const at::Tensor classToken = (m_classToken + m_positions.slice(1, 0, 1)).expand({pixels.size(0), -1, -1});
    at::Tensor tokens = at::cat({classToken, toTokens(patches) + positionsFor(patches.sizes().slice(2))}, 1);
    for (const VitBlock& block : m_blocks)
        tokens = runBlock(block, tokens);
    return m_finalNorm(tokens);
}

} // namespace burnish
