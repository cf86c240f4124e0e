#include "nn/networks/qwen3.h"

#include "compute/host_to_device.h"
#include "compute/precision.h"

namespace burnish {

Qwen3Encoder::Qwen3Encoder(const Weights& weights, const Qwen3EncoderConfig& config)
    : m_config(config), m_tokens(weights / "model.embed_tokens", config.vocabularySize, config.width) {
    for (int64_t index = 0; index < config.layers; ++index) {
        if (index < config.outputLayers.back())
            m_blocks.emplace_back(weights / "model.layers" / index, config);
        else
            (weights / "model.layers" / index).ignore();
    }
    if (config.appliesFinalNorm)
        m_finalNorm.emplace(weights / "model.norm", config.width, config.normEpsilon);
    if (config.vision)
        m_vision.emplace(weights / "model.visual", *config.vision);
    for (const char* unused : {"model.norm", "model.visual", "lm_head"})
        (weights / unused).ignore();
}

at::Tensor Qwen3Encoder::operator()(const at::Tensor& ids, const at::Tensor& lengths) const {
    const NoFp16 noFp16(ids.device());
    const at::Tensor keys = at::arange(ids.size(1));
    const at::Tensor isPadding = keys.ge(lengths.unsqueeze(1));
    at::Tensor mask;
    if (isPadding.any().item<bool>()) {
        const at::Tensor isMasked = keys.gt(keys.unsqueeze(1)).logical_or(isPadding.view({ids.size(0), 1, 1, -1}));
        mask = upload(at::zeros(isMasked.sizes()).masked_fill_(isMasked, -INFINITY), ids.device());
    }
    at::Tensor positions = keys.expand(ids.sizes());
    if (m_config.paddingPosition)
        positions = positions.masked_fill(isPadding, *m_config.paddingPosition);
    const at::Tensor rope = m_config.ropeAt(positions.reshape({-1, 1})).unflatten(1, ids.sizes());
    return runBlocks(m_tokens(ids), upload(rope, ids.device()), mask, {});
}

Tensors Qwen3Encoder::readWithImages(const Tensors& texts, const Tensors& images) const {
    const at::Device device = texts.front().device();
    const NoFp16 noFp16(device);
    MultimodalPositions positions(MultimodalPositions::Origin::Place, at::kCPU);
    Tensors spans;
    std::vector<Tensors> visionOutputs; // By image.
    for (size_t index = 0; index < texts.size(); ++index) {
        spans.push_back(m_tokens(texts[index]));
        positions.addText(texts[index].size(1));
        if (index == images.size())
            break;
        const int64_t side = m_vision.value().pixelsPerToken();
        spans.push_back(visionOutputs.emplace_back(m_vision.value()(images[index])).front().to(at::kFloat));
        positions.addImage(images[index].size(2) / side, images[index].size(3) / side);
    }

    Tensors deepStack;
    for (size_t level = 1; level < visionOutputs.at(0).size(); ++level) {
        Tensors added;
        for (size_t index = 0; index < spans.size(); ++index)
            added.push_back(index % 2 == 0 ? at::zeros(spans[index].sizes(), device)
                                           : visionOutputs[index / 2][level].to(at::kFloat));
        deepStack.push_back(catTokens(added));
    }
    const at::Tensor states =
        runBlocks(catTokens(spans), upload(m_config.ropeAt(positions.all()), device), {}, deepStack);

    Tensors ofTexts;
    for (int64_t index = 0, start = 0; index < std::ssize(spans); start += spans[index++].size(1))
        if (index % 2 == 0)
            ofTexts.push_back(states.narrow(1, start, spans[index].size(1)));
    return ofTexts;
}

at::Tensor Qwen3Encoder::runBlocks(at::Tensor tokens, const at::Tensor& rope, const at::Tensor& mask,
                                   const Tensors& deepStack) const {
    Tensors states;
    for (size_t index = 0; index < m_blocks.size(); ++index) {
        tokens =
            mask.defined() ? runBlock(m_blocks[index], tokens, rope, mask) : runBlock(m_blocks[index], tokens, rope);
        if (index < deepStack.size())
            tokens = tokens + deepStack[index];
        if (std::ranges::count(m_config.outputLayers, static_cast<int64_t>(index) + 1) > 0)
            states.push_back(tokens);
    }
    if (m_finalNorm)
        states.back() = (*m_finalNorm)(states.back());
    return at::cat(states, 2);
}

} // namespace burnish
