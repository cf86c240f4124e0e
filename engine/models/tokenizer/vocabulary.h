#pragma once

#include "core/files.h"

#include <unordered_map>
#include <vector>

namespace burnish {

struct Vocabulary {
    fs::path source;
    std::unordered_map<std::string, int64_t> ids;
    std::unordered_map<std::string, size_t> mergeRanks; // Keyed "left right"; the lowest rank merges first.
    std::vector<std::string> addedTokens;               // Found whole in the text, before it is cut into words.
};

// From tokenizer.json, or from vocab.json with merges.txt.
Vocabulary readVocabulary(const fs::path& folder);

} // namespace burnish
