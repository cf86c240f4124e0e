#pragma once

#include "nn/tokenizers/tokenizer_files.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace burnish {

// T5's unigram tokenizer, from tokenizer.json or spiece.model, for an encoder with this many embeddings.
class T5Tokenizer {
public:
    T5Tokenizer(const TokenizerFiles& files, int64_t vocabularySize);

    std::vector<int64_t> tokenize(const std::string& text) const; // With the end token.
    int64_t padding() const { return m_padding; }
    std::string fingerprint() const { return m_fingerprint; }

private:
    std::shared_ptr<sentencepiece::SentencePieceProcessor> m_pieces;
    Vocabulary m_vocabulary; // It has no merges.
    int64_t m_end = 0;
    int64_t m_padding = 0;
    std::string m_fingerprint;
};

} // namespace burnish
