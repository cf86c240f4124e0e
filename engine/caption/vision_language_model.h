#pragma once

#include "caption/captioner_files.h"
#include "nn/networks/causal_lm.h"
#include "nn/tokenizers/bpe_tokenizer.h"

namespace burnish {

// A language model whose prompt holds an image's tokens. A subclass adds the vision tower and the chat template.
class VisionLanguageModel : public Captioner {
public:
    size_t maxBatchSize() const final;
    void caption(std::span<const CaptionQuery> queries, const CaptionOptions& options,
                 const OnCaption& onCaption) final;
    // The same before any tidying, with the ids of the tokens.
    void generate(std::span<const CaptionQuery> queries, GenerationOptions options) const;

protected:
    struct ChatFormat {
        const char* imageToken;
        std::vector<const char*> stopTokens;
        const char* wordPattern; // The pre-tokenizer's, for files that state none.
    };

    VisionLanguageModel(const CaptionerFiles& files, WeightReader& reader, const ChatFormat& format);

    at::Device device() const { return m_device; }
    int64_t textWidth() const { return m_model.config().width; }

    // In `chat`, each of the first `placeholders` image tokens stands for an equal part of `imageTokens`. Any later one
    // is the user's own text. The positions count up along one axis.
    LmPrompt tokenizeChat(const std::string& chat, int64_t placeholders, Tensors imageTokens) const;

private:
    VisionLanguageModel(const CaptionerFiles& files, WeightReader& reader, const ChatFormat& format,
                        const Vocabulary& vocabulary);

    virtual LmPrompt promptFor(const CaptionQuery& query, const CancelCheck& checkCancelled) const = 0;

    at::Device m_device;
    Precision m_precision;
    int64_t m_imageToken;
    std::set<int64_t> m_stopTokens;
    BpeTokenizer m_tokenizer;
    BpeDecoder m_decoder;
    CausalLm m_model;
};

} // namespace burnish
