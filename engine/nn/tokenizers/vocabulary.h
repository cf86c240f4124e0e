#pragma once

#include "core/files.h"

#include <functional>
#include <unordered_map>
#include <vector>

namespace burnish {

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

} // namespace burnish
