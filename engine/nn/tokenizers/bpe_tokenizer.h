#pragma once

#include "nn/tokenizers/regex.h"
#include "nn/tokenizers/vocabulary.h"

#include <optional>

namespace burnish {

// What tells one family's BPE tokenizer from another's, apart from the vocabulary.
struct BpeConfig {
    std::vector<SplitRule> preTokenizer; // The published one, for files that state none.
    bool lowercase = false;
    std::string endOfWordSuffix;
    std::optional<int64_t> unknownToken; // Without one, a symbol that the vocabulary lacks is dropped.
};

// Byte-level BPE (Radford et al. 2019): NFC, the pre-tokenizer's split into words, then the merges within each word.
class BpeTokenizer {
public:
    BpeTokenizer() = default;
    BpeTokenizer(Vocabulary vocabulary, BpeConfig config);

    std::vector<int64_t> tokenize(std::string_view text) const;
    std::string fingerprint() const;

private:
    std::vector<std::string_view> preTokenize(std::string_view text) const;
    std::vector<std::string> applyMerges(std::vector<std::string> symbols) const;
    void encodeWord(std::string_view word, std::vector<int64_t>& ids) const;

    Vocabulary m_vocabulary;
    BpeConfig m_config;
    std::vector<Regex> m_regexes; // For each rule of the vocabulary's pre-tokenizer.
};

// Turns ids back into bytes. An added token, or an id that the vocabulary lacks, gives none.
class BpeDecoder {
public:
    explicit BpeDecoder(const Vocabulary& vocabulary);

    std::string decode(const std::vector<int64_t>& ids) const;

private:
    std::unordered_map<int64_t, std::string> m_tokens;
};

// GPT-2's bytes_to_unicode: a printable symbol for each byte.
std::vector<std::string> byteSymbols(std::string_view word);

} // namespace burnish
