#pragma once

#include "models/component.h"
#include "nn/networks/qwen3.h"
#include "nn/tokenizers/qwen_tokenizer.h"

// Qwen3 and Qwen3-VL as text encoders.
namespace burnish {

struct QwenEncoder {
    struct Encoded {
        at::Tensor states;  // [batch, length, outputLayers * width]
        at::Tensor lengths; // [batch], on the host, without the padding.
    };

    QwenEncoder(const Pipeline& pipeline, Qwen3Config config, QwenTokenizer::Thinking thinking);

    // Each text is cut to `maxTokens`, and then padded to `length`.
    Encoded encode(const std::vector<std::string>& texts, int64_t maxTokens, int64_t length, at::Device device) const;
    int64_t stateWidth() const { return std::ssize(encoder.config().outputLayers) * encoder.config().width; }

    NetworkComponent<Qwen3Encoder, Qwen3Config> encoder;
    QwenTokenizer tokenizer;
};

ComponentSpec qwen3Of4B();
ComponentSpec qwen3Of8B();
ComponentSpec qwen3VlOf4B();

// A single file may leave out the layers past the `deepest` that its family reads. This counts it as whole, and refuses
// one that was cut for another family.
Qwen3Config readQwenConfig(const Pipeline& pipeline, int64_t deepest);

} // namespace burnish
