#pragma once

#include "nn/tokenizers/bpe_tokenizer.h"
#include "nn/tokenizers/tokenizer_files.h"

namespace burnish {

// CLIP's BPE tokenizer, for an encoder with this many embeddings and positions.
class ClipTokenizer {
public:
    // SD 2 and SDXL's second encoder pad with `!`. transformers reads one in a text as padding too, and ComfyUI as
    // text.
    ClipTokenizer(const TokenizerFiles& files, int64_t vocabularySize, int64_t positions, bool exclamationPads = false);

    std::vector<int64_t> tokenize(std::string_view text) const { return m_bpe.tokenize(text); }
    // BOS, that chunk of the tokens, EOS, and padding up to the encoder's length.
    std::vector<int64_t> chunk(const std::vector<int64_t>& tokens, size_t index) const;
    size_t capacity() const { return m_length - 2; } // Tokens per chunk, without BOS and EOS.
    int64_t endToken() const { return m_end; }
    std::string fingerprint() const;

private:
    BpeTokenizer m_bpe;
    size_t m_length;
    int64_t m_start = 0;
    int64_t m_end = 0;
    int64_t m_padding = 0;
    int64_t m_unknown = 0;
};

} // namespace burnish
