#pragma once

#include "nn/tokenizers/bpe_tokenizer.h"
#include "nn/tokenizers/tokenizer_files.h"

namespace burnish {

inline constexpr const char* qwenTokenizerId = "Qwen/Qwen3-4B/tokenizer.json";
inline constexpr const char* qwenPattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

inline constexpr const char* qwenUserTurn = "<|im_start|>user\n";
inline constexpr const char* qwenAssistantTurn = "<|im_end|>\n<|im_start|>assistant\n";

// What a model puts around a prompt.
struct PromptTemplate {
    std::string dropped; // It comes first, and its states are dropped.
    std::string before;
    std::string after;
    bool keepsEnd = false; // A prompt that is too long is cut before `after`, and not with it.

    // Qwen3's chat template, with add_generation_prompt. With enable_thinking off, an empty <think> block follows.
    static PromptTemplate chat();
    static PromptTemplate chatWithoutThinking();
};

// Qwen3's BPE tokenizer, for an encoder with this many embeddings.
class QwenTokenizer {
public:
    QwenTokenizer(const TokenizerFiles& files, int64_t vocabularySize, PromptTemplate promptTemplate);

    // In its template, with at most `limit` tokens after the dropped ones.
    std::vector<int64_t> tokenize(const std::string& text, int64_t limit = INT32_MAX) const;
    int64_t droppedTokens() const { return m_droppedTokens; }
    const BpeTokenizer& withoutTemplate() const { return m_bpe; }
    int64_t padding() const { return m_padding; }
    std::string fingerprint() const;

    // The chat template in Jinja, for transformers.
    static std::string chatTemplate();

private:
    PromptTemplate m_template;
    BpeTokenizer m_bpe;
    int64_t m_droppedTokens = 0;
    int64_t m_keptTokens = 0; // At the end.
    int64_t m_padding = 0;
};

} // namespace burnish
