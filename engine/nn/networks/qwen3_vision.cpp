#include "nn/networks/qwen3_vision.h"

#include "nn/networks/position_embeddings.h"

namespace burnish {
namespace {

VitConfig readQwenVisionConfig(const ConfigFile& file) {
    file.requireDefaults(R"({"hidden_act": "gelu_pytorch_tanh", "in_channels": 3, "temporal_patch_size": 2})");
    const int64_t width = file.count("hidden_size", 1152);
    return {.patchSide = file.count("patch_size", 16),
            .gridSide = std::lround(std::sqrt(file.count("num_position_embeddings", 2304))),
            .width = width,
            .hiddenWidth = file.count("intermediate_size", 4304),
            .layers = file.count("depth", 27),
            .heads = file.divisor("num_heads", 16, width / 4), // RoPE takes pairs, on two axes.
            .hasTanhGelu = true};
}

} // namespace

int64_t visionPixelsPerToken(const ConfigFile& visionConfig) {
    return readQwenVisionConfig(visionConfig).patchSide * visionConfig.count("spatial_merge_size", 2);
}

Qwen3Vision::Merger::Merger(const Weights& weights, int64_t width, int64_t side, int64_t outWidth, Norm norm)
    : m_side(side), m_place(norm),
      m_norm(weights / "norm", norm == Norm::AfterMerge ? side * side * width : width, 1e-6),
      m_in(weights / "linear_fc1", side * side * width, side * side * width),
      m_out(weights / "linear_fc2", side * side * width, outWidth) {}

at::Tensor Qwen3Vision::Merger::operator()(const at::Tensor& tokens, int64_t columns) const {
    return m_out(at::gelu(m_in(m_place == Norm::AfterMerge ? m_norm(mergePatches(tokens, columns, m_side))
                                                           : mergePatches(m_norm(tokens), columns, m_side))));
}

// The patch embedding spans two frames of a video. A still image is both, so their weights are summed.
Qwen3Vision::Qwen3Vision(const Weights& weights, const ConfigFile& file)
    : m_config(readQwenVisionConfig(file)), m_mergeSide(file.count("spatial_merge_size", 2)),
      m_patchWeight((weights / "patch_embed.proj.weight")
                        .constant({m_config.width, 3, 2, m_config.patchSide, m_config.patchSide})
                        .sum(2)),
      m_patchBias((weights / "patch_embed.proj.bias").constant({m_config.width})),
      m_positions((weights / "pos_embed.weight").constant({m_config.gridSide * m_config.gridSide, m_config.width})),
      m_blocks(readVitBlocks(weights / "blocks", m_config, {.mlpIn = "mlp.linear_fc1", .mlpOut = "mlp.linear_fc2"})),
      m_merger(weights / "merger", m_config.width, m_mergeSide, file.count("out_hidden_size", 3584),
               Merger::Norm::BeforeMerge) {
    for (const int64_t block : file.counts("deepstack_visual_indexes", ConfigFile::Zero::Allowed))
        m_deepStack.try_emplace(block, weights / "deepstack_merger_list" / m_deepStack.size(), m_config.width,
                                m_mergeSide, file.count("out_hidden_size", 3584), Merger::Norm::AfterMerge);
}

Tensors Qwen3Vision::operator()(const at::Tensor& pixels) const {
    const at::Tensor patches = burnish::conv2d(pixels, {m_patchWeight}, m_patchBias, m_config.patchSide, 0);
    const int64_t rows = patches.size(2);
    const int64_t columns = patches.size(3);
    const at::Tensor trained = toChannelsFirst(m_positions.view({1, m_config.gridSide, m_config.gridSide, -1}));
    const int64_t axisDim = m_config.width / m_config.heads / 2;
    const at::Tensor rope = ropeTable(gridPositions({{rows}, {columns}}, pixels.device()), {axisDim, axisDim}, 10'000);

    Tensors outputs(1);
    at::Tensor tokens = toTokens(patches) + toTokens(at::upsample_bilinear2d(trained, {rows, columns}, true));
    for (int64_t index = 0; const VitBlock& block : m_blocks) {
        tokens = runBlock(block, tokens, rope);
        if (const auto merger = m_deepStack.find(index++); merger != m_deepStack.end())
            outputs.push_back(merger->second(tokens, columns));
    }
    outputs.front() = m_merger(tokens, columns);
    return outputs;
}

} // namespace burnish
