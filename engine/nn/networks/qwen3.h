#pragma once

#include "nn/networks/decoder.h"
#include "nn/networks/qwen3_vision.h"

namespace burnish {

struct Qwen3EncoderConfig : DecoderConfig {
    using DecoderConfig::DecoderConfig;

    std::vector<int64_t> outputLayers{layers}; // Whose hidden states are returned: ascending, and counted from 1.
    bool appliesFinalNorm = false;             // To the last of them.
    std::optional<int64_t> paddingPosition;    // For RoPE. Without it, positions count on through the padding.
    std::optional<ConfigFile> vision;          // Of Qwen3-VL's vision tower, if it reads images.
};

// Qwen3 up to its last output layer. The later layers are not loaded. It also serves for Qwen3-VL, whose three RoPE
// axes are equal without images.
class Qwen3Encoder {
public:
    Qwen3Encoder(const Weights& weights, const Qwen3EncoderConfig& config);

    // [batch, length], and [batch] on the host -> [batch, length, outputLayers * width]. What lies past a text's own
    // length is padding, which nothing attends to.
    at::Tensor operator()(const at::Tensor& ids, const at::Tensor& lengths) const;
    // Reads texts, each [1, length], with an image between each two. Returns the states of each text.
    Tensors readWithImages(const Tensors& texts, const Tensors& images) const;

private:
    // `deepStack` is added to the outputs of the first layers.
    at::Tensor runBlocks(at::Tensor tokens, const at::Tensor& rope, const at::Tensor& mask,
                         const Tensors& deepStack) const;

    Qwen3EncoderConfig m_config;
    Embedding m_tokens;
    std::vector<DecoderBlock> m_blocks;
    std::optional<RmsNorm> m_finalNorm;
    std::optional<Qwen3Vision> m_vision;
};

} // namespace burnish
