#pragma once

#include "formats/config_file.h"

#include <functional>
#include <unordered_map>
#include <vector>

namespace burnish {

inline constexpr int64_t publishedTokens = 49408;

struct TokenizerFiles {
    fs::path folder;           // Empty for CLIP's published tokenizer, which comes with Burnish.
    bool padsWithZero = false; // For that one: as SD 2 and SDXL's second encoder do.
};

struct Vocabulary {
    using Ids = std::vector<int64_t>;

    // Finds the added tokens, the longest first, and leaves the stretches between them to `tokenizePlain`.
    Ids tokenize(std::string_view text, const std::function<void(std::string_view, Ids&)>& tokenizePlain) const;
    // A word's symbols once every merge that applies has been made.
    std::vector<std::string> merged(std::vector<std::string> symbols) const;
    // Refuses an id that an encoder with this many embeddings lacks.
    void requireWithin(int64_t tokens) const;
    int64_t requireToken(const std::string& token, const std::string& role) const;
    std::string fingerprint() const;

    fs::path source;
    std::unordered_map<std::string, int64_t> ids;
    std::unordered_map<std::string, size_t> mergeRanks; // Keyed "left right"; the lowest rank merges first.
    std::vector<std::string> addedTokens;               // Found whole in the text, before it is cut into words.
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
