#pragma once

#include "core/files.h"

#include <unordered_map>
#include <vector>

namespace burnish {

inline constexpr int64_t publishedTokens = 49408;

struct TokenizerFiles {
    fs::path folder;           // Empty for CLIP's published tokenizer, which comes with Burnish.
    bool padsWithZero = false; // For that one: as SD 2 and SDXL's second encoder do.
};

struct Vocabulary {
    fs::path source;
    std::unordered_map<std::string, int64_t> ids;
    std::unordered_map<std::string, size_t> mergeRanks; // Keyed "left right"; the lowest rank merges first.
    std::vector<std::string> addedTokens;               // Found whole in the text, before it is cut into words.
};

// From tokenizer.json, or from vocab.json with merges.txt. The published one is cut to its first merges if `tokens`
// are too few for all.
Vocabulary readVocabulary(const TokenizerFiles& files, int64_t tokens);

// As transformers reads it.
void writeTokenizer(const fs::path& folder, const TokenizerFiles& files, int64_t tokens, int64_t positions);

} // namespace burnish
