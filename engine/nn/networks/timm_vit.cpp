#include "nn/networks/timm_vit.h"

namespace burnish {
namespace {

// timm's config names an architecture, whose sizes its `model_args` may override.
VitConfig readTimmConfig(const ConfigFile& stored) {
    const ConfigFile file = stored.flattened("model_args");
    const bool isLarge =
        file.choice("architecture", "", {"vit_base_patch16_224", "vit_large_patch16_224"}) == "vit_large_patch16_224";
    if (file.flag("class_token", true))
        throw file.unsupported("class_token", "false");
    file.requireDefaults(R"({"global_pool": "avg", "mlp_ratio": 4, "reg_tokens": 0, "qk_norm": false})");
    const int64_t patchSide = file.count("patch_size", 16);
    const int64_t width = file.count("embed_dim", isLarge ? 1024 : 768);
    return {.patchSide = patchSide,
            .gridSide = file.countPerLevel("img_size", 224, 2).front() / patchSide,
            .width = width,
            .hiddenWidth = 4 * width,
            .layers = file.count("depth", isLarge ? 24 : 12),
            .heads = file.divisor("num_heads", isLarge ? 16 : 12, width),
            .hasTanhGelu = file.choice("act_layer", "gelu", {"gelu", "gelu_tanh"}) == "gelu_tanh"};
}

} // namespace

TimmVit::TimmVit(const Weights& weights, const ConfigFile& file)
    : m_config(readTimmConfig(file)), m_classes(file.count("num_classes", 1000)),
      m_normsAfterPooling(file.flattened("model_args").flag("fc_norm", true)),
      m_patches(weights / "patch_embed.proj", 3, m_config.width, m_config.patchKernel()),
      m_positions((weights / "pos_embed").constant({1, m_config.gridSide * m_config.gridSide, m_config.width})),
      m_blocks(readVitBlocks(weights / "blocks", m_config, {})),
      m_finalNorm(weights / (m_normsAfterPooling ? "fc_norm" : "norm"), m_config.width, m_config.normEpsilon),
      m_head(weights / "head", m_config.width, m_classes) {}

at::Tensor TimmVit::operator()(const at::Tensor& pixels) const {
    at::Tensor tokens = toTokens(m_patches(pixels)) + m_positions;
    for (const VitBlock& block : m_blocks)
        tokens = runBlock(block, tokens);
    return m_head(m_normsAfterPooling ? m_finalNorm(tokens.mean(1)) : m_finalNorm(tokens).mean(1));
}

} // namespace burnish
