#pragma once

#include "formats/config_file.h"
#include "nn/tokenizers/vocabulary.h"

namespace burnish {

inline constexpr int64_t publishedTokens = 49408;

struct TokenizerFiles {
    fs::path folder;           // Empty for CLIP's published tokenizer, which comes with Burnish.
    bool padsWithZero = false; // For that one: as SD 2 and SDXL's second encoder do.
};

// From tokenizer.json, or from vocab.json with merges.txt. The published one is cut to its first merges if `tokens`
// are too few for all.
Vocabulary readVocabulary(const TokenizerFiles& files, int64_t tokens);

// Of two that state a value, the later one wins: SD 2 names its padding, "!", only there.
std::vector<ConfigFile> tokenizerConfigs(const TokenizerFiles& files);

// As transformers reads them.
void copyTokenizer(const fs::path& from, const fs::path& to);
void writePublishedTokenizer(const fs::path& folder, const TokenizerFiles& files, int64_t tokens, int64_t positions);

} // namespace burnish
