#pragma once

#include "nn/tokenizers/tokenizer_files.h"

namespace burnish {

inline constexpr const char* qwenTokenizerId = "Qwen/Qwen3-4B/tokenizer.json";

// Qwen3's byte-pair tokenizer, for an encoder with this many embeddings.
class QwenTokenizer {
public:
    QwenTokenizer(const TokenizerFiles& files, int64_t vocabularySize);

    // As the user's turn of a chat, and the start of an answer that does without thinking.
    std::vector<int64_t> tokenize(const std::string& text) const;
    int64_t padding() const { return m_padding; }
    std::string fingerprint() const;

    // That chat, as transformers reads it.
    static std::string chatTemplate();

private:
    Vocabulary m_vocabulary;
    int64_t m_padding = 0;
};

} // namespace burnish
