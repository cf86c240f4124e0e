#pragma once

#include "nn/networks/decoder.h"

namespace burnish {

// Qwen3 up to its last output layer. The later layers are not loaded. It also serves for Qwen3-VL, whose three RoPE
// axes are equal without images.
class Qwen3Encoder {
public:
    Qwen3Encoder(const Weights& weights, const DecoderConfig& config);

    // [batch, length], and [batch] on the host -> [batch, length, outputLayers * width]. What lies past a text's own
    // length is padding, which nothing attends to.
    at::Tensor operator()(const at::Tensor& ids, const at::Tensor& lengths) const;

private:
    DecoderConfig m_config;
    Embedding m_tokens;
    std::vector<DecoderBlock> m_blocks;
};

} // namespace burnish
