#pragma once

#include "models/flow_family.h"
#include "nn/networks/qwen3.h"
#include "nn/tokenizers/qwen_tokenizer.h"

// Qwen3 and Qwen3-VL as text encoders.
namespace burnish {

// A flow family whose one text encoder is Qwen.
class QwenFlowFamily : public FlowFamily {
public:
    QwenFlowFamily(Pipeline files, const ModelSettings& settings, at::Device device, Layout layout,
                   DecoderConfig (*readConfig)(const Pipeline&), QwenTokenizer::Thinking thinking);

    int64_t countTokens(const std::string& text) const final { return std::ssize(m_tokenizer.tokenize(text)); }

protected:
    struct Encoded {
        at::Tensor states;  // [batch, length, outputLayers * width]
        at::Tensor lengths; // [batch], on the host, without the padding.
    };

    // Each text is cut to `maxTokens`, and then padded to `length`.
    Encoded encodeWithQwen(const std::vector<std::string>& texts, int64_t length) const;
    void requireTextWidth(int64_t wanted) const;

private:
    std::string tokenizerFingerprint() const final { return m_tokenizer.fingerprint(); }

    NetworkComponent<Qwen3Encoder, DecoderConfig> m_qwen;
    QwenTokenizer m_tokenizer;
};

ComponentSpec qwen3Of4B();
ComponentSpec qwen3Of8B();
ComponentSpec qwen3VlOf4B();

// The config of a single file that holds Qwen3-VL's vision tower too.
nlohmann::json inferWholeQwen3Vl(const WeightFiles& weights);

// A single file may leave out the layers past the `deepest` that its family reads. This counts it as whole, and refuses
// one that was cut for another family.
DecoderConfig readQwenConfig(const Pipeline& pipeline, int64_t deepest);

} // namespace burnish
