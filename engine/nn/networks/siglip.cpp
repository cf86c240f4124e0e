#include "nn/networks/siglip.h"

namespace burnish {
namespace {

VitConfig readSiglipConfig(const ConfigFile& file) {
    file.requireDefaults(R"({"hidden_act": "gelu_pytorch_tanh", "num_channels": 3})");
    const int64_t patchSide = file.count("patch_size", 32);
    const int64_t width = file.count("hidden_size", 1152);
    return {.patchSide = patchSide,
            .gridSide = file.count("image_size", 224) / patchSide,
            .width = width,
            .hiddenWidth = file.count("intermediate_size", 3072),
            .layers = file.count("num_hidden_layers", 12),
            .heads = file.divisor("num_attention_heads", 16, width),
            .normEpsilon = file.number("layer_norm_eps", 1e-6),
            .hasTanhGelu = true};
}

} // namespace

Siglip::Siglip(const Weights& weights, const ConfigFile& file)
    : m_config(readSiglipConfig(file)),
      m_patches(weights / "embeddings.patch_embedding", 3, m_config.width, m_config.patchKernel()),
      m_positions((weights / "embeddings.position_embedding.weight")
                      .constant({m_config.gridSide * m_config.gridSide, m_config.width})),
      m_blocks(readVitBlocks(weights / "encoder.layers", m_config,
                             {.norm1 = "layer_norm1",
                              .queryKeyValue = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                              .out = "self_attn.out_proj",
                              .norm2 = "layer_norm2"})),
      m_finalNorm(weights / "post_layernorm", m_config.width, m_config.normEpsilon) {}

at::Tensor Siglip::operator()(const at::Tensor& pixels) const {
    at::Tensor tokens = toTokens(m_patches(pixels)) + m_positions;
    for (const VitBlock& block : m_blocks)
        tokens = runBlock(block, tokens);
    return m_finalNorm(tokens);
}

} // namespace burnish
