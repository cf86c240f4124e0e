#include "nn/networks/vit.h"

#include "compute/attention.h"
#include "compute/rope.h"

namespace burnish {
namespace {

JointLinear readQueryKeyValue(const Weights& weights, int64_t width, const std::vector<const char*>& names) {
    std::vector<Linear> layers;
    layers.reserve(names.size());
    for (const char* name : names)
        layers.emplace_back(weights / name, width, 3 * width / std::ssize(names));
    return JointLinear(layers);
}

at::Tensor readLayerScale(const Weights& weights, const char* name, int64_t width) {
    return name != nullptr ? (weights / name).constant({width}) : at::Tensor();
}

at::Tensor addScaled(const at::Tensor& tokens, const at::Tensor& scale, const at::Tensor& change) {
    return tokens + (scale.defined() ? scale * change : change);
}

} // namespace

VitBlock::VitBlock(const Weights& weights, const VitConfig& config, const VitBlockNames& names)
    : m_norm1(weights / names.norm1, config.width, config.normEpsilon),
      m_queryKeyValue(readQueryKeyValue(weights, config.width, names.queryKeyValue)),
      m_out(weights / names.out, config.width, config.width),
      m_attentionScale(readLayerScale(weights, names.attentionScale, config.width)),
      m_norm2(weights / names.norm2, config.width, config.normEpsilon),
      m_mlpIn(weights / names.mlpIn, config.width, config.hiddenWidth),
      m_mlpOut(weights / names.mlpOut, config.hiddenWidth, config.width),
      m_mlpScale(readLayerScale(weights, names.mlpScale, config.width)), m_heads(config.heads),
      m_hasTanhGelu(config.hasTanhGelu) {}

at::Tensor VitBlock::operator()(const at::Tensor& input, const at::Tensor& rope) const {
    Tensors qkv = m_queryKeyValue(m_norm1(input));
    if (qkv.size() == 1)
        qkv = qkv.front().chunk(3, -1);
    const auto rotate = [&](const at::Tensor& tokens) {
        return rope.defined() ? applyRope(tokens.unflatten(2, {m_heads, -1}), rope, RopeLayout::RotateHalf).flatten(2)
                              : tokens;
    };
    const at::Tensor tokens =
        addScaled(input, m_attentionScale, m_out(attention(rotate(qkv[0]), rotate(qkv[1]), qkv[2], m_heads)));
    return addScaled(tokens, m_mlpScale, m_mlpOut(at::gelu(m_mlpIn(m_norm2(tokens)), m_hasTanhGelu ? "tanh" : "none")));
}

std::vector<VitBlock> readVitBlocks(const Weights& list, const VitConfig& config, const VitBlockNames& names) {
    std::vector<VitBlock> blocks;
    blocks.reserve(config.layers);
    for (int64_t index = 0; index < config.layers; ++index)
        blocks.emplace_back(list / index, config, names);
    return blocks;
}

at::Tensor mergePatches(const at::Tensor& tokens, int64_t columns, int64_t side) {
    return tokens.unflatten(1, {-1, side, columns / side, side}).transpose(2, 3).flatten(3).flatten(1, 2);
}

} // namespace burnish
