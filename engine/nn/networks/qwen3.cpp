#include "nn/networks/qwen3.h"

#include "compute/host_to_device.h"
#include "compute/precision.h"

namespace burnish {

Qwen3Encoder::Qwen3Encoder(const Weights& weights, const DecoderConfig& config)
    : m_config(config), m_tokens(weights / "model.embed_tokens", config.vocabularySize, config.width) {
    for (int64_t index = 0; index < config.layers; ++index) {
        if (index < config.outputLayers.back())
            m_blocks.emplace_back(weights / "model.layers" / index, config);
        else
            (weights / "model.layers" / index).ignore();
    }
    for (const char* unused : {"model.norm", "model.visual", "lm_head"})
        (weights / unused).ignore();
}

at::Tensor Qwen3Encoder::operator()(const at::Tensor& ids, const at::Tensor& lengths) const {
    const NoFp16 noFp16(ids.device());
    const at::Tensor keys = at::arange(ids.size(1));
    const at::Tensor queries = keys.unsqueeze(1);
    const at::Tensor isMasked = keys.gt(queries).logical_or(keys.ge(lengths.view({-1, 1, 1, 1})));
    const at::Tensor mask = upload(at::zeros(isMasked.sizes()).masked_fill_(isMasked, -INFINITY), ids.device());
    at::Tensor positions = keys.expand(ids.sizes());
    if (m_config.paddingPosition)
        positions = positions.masked_fill(keys.ge(lengths.unsqueeze(1)), *m_config.paddingPosition);
    const at::Tensor rope =
        upload(ropeTable(positions.reshape({-1, 1}), {m_config.headDim}, m_config.ropeTheta).unflatten(1, ids.sizes()),
               ids.device());

    Tensors states;
    at::Tensor tokens = m_tokens(ids);
    for (size_t index = 0; index < m_blocks.size(); ++index) {
        tokens = runBlock(m_blocks[index], tokens, rope, mask);
        if (std::ranges::count(m_config.outputLayers, static_cast<int64_t>(index) + 1) > 0)
            states.push_back(tokens);
    }
    return at::cat(states, 2);
}

} // namespace burnish
