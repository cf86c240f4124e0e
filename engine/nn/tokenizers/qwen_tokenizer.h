#pragma once

#include "nn/tokenizers/bpe_tokenizer.h"
#include "nn/tokenizers/tokenizer_files.h"

namespace burnish {

inline constexpr const char* qwenTokenizerId = "Qwen/Qwen3-4B/tokenizer.json";
inline constexpr const char* qwenPattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

// Qwen3's BPE tokenizer, for an encoder with this many embeddings.
class QwenTokenizer {
public:
    // With the chat template's enable_thinking off, the assistant's turn opens with an empty <think> block.
    enum class Thinking : std::uint8_t { Default, Off };

    QwenTokenizer(const TokenizerFiles& files, int64_t vocabularySize, Thinking thinking);

    // Applies the chat template, with add_generation_prompt.
    std::vector<int64_t> tokenize(const std::string& text) const;
    int64_t padding() const { return m_padding; }
    std::string fingerprint() const;

    // That template in Jinja, for transformers.
    static std::string chatTemplate();

private:
    Thinking m_thinking;
    BpeTokenizer m_bpe;
    int64_t m_padding = 0;
};

} // namespace burnish
