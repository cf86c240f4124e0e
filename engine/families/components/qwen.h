#pragma once

#include "models/flow_family.h"
#include "nn/networks/qwen3.h"
#include "nn/tokenizers/qwen_tokenizer.h"

// Qwen3 and Qwen3-VL as text encoders.
namespace burnish {

// A flow family whose text encoder is Qwen.
class QwenFlowFamily : public FlowFamily {
public:
    QwenFlowFamily(Pipeline files, const ModelSettings& settings, at::Device device, const Layout& layout,
                   Qwen3EncoderConfig (*readConfig)(const Pipeline&), PromptTemplate promptTemplate);

    int64_t countTokens(const std::string& text) const override;

protected:
    struct Encoded {
        at::Tensor states;  // [batch, length, outputLayers * width]
        at::Tensor lengths; // [batch], on the host, without the padding.
    };

    // Each text is cut to `maxTokens`, and then padded to `length`. Neither counts the template's dropped tokens.
    Encoded encodeWithQwen(const std::vector<std::string>& texts, int64_t length) const;
    void requireTextWidth(int64_t wanted) const;

    const Qwen3Encoder& qwen() const { return m_qwen.network(); }
    const Qwen3EncoderConfig& qwenConfig() const { return m_qwen.config(); }
    const QwenTokenizer& tokenizer() const { return m_tokenizer; }

private:
    std::string textFingerprint() const override;

    NetworkComponent<Qwen3Encoder, Qwen3EncoderConfig> m_qwen;
    QwenTokenizer m_tokenizer;
};

// `comfyName` is ComfyUI's name for the encoder in a checkpoint.
ComponentSpec qwen3Component(const std::string& comfyName, PublishedFile published);
ComponentSpec qwen3VlComponent(const std::string& comfyName, PublishedFile published);

ComponentSpec qwen3Of4B();
ComponentSpec qwen3Of8B();
ComponentSpec qwen3VlOf4B();

// A tensor's name in Qwen3VLForConditionalGeneration, and from there in a class without a head, such as Qwen3VLModel.
std::string qwen3VlStoredName(const std::string& path);
std::string withoutHeadPrefix(const std::string& storedName);

// The config of a single file that holds Qwen3-VL's vision tower too.
nlohmann::json inferWholeQwen3Vl(const WeightFiles& weights);

// A single file may leave out the layers past the `deepest` that its family reads. This counts it as whole, and refuses
// one that was cut for another family.
Qwen3EncoderConfig readQwenConfig(const Pipeline& pipeline, int64_t deepest);

} // namespace burnish
