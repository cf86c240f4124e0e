#pragma once

#include "core/files.h"

#include <functional>
#include <unordered_map>
#include <vector>

namespace burnish {

// One step of a pre-tokenizer: each match of the pattern is a word.
struct SplitRule {
    std::string pattern;
    bool keepsGaps = true; // The text between two matches is a word too.

    bool operator==(const SplitRule&) const = default;
};

// GPT-2's pattern, which a ByteLevel pre-tokenizer applies unless `use_regex` is false.
inline constexpr const char* byteLevelPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

struct Vocabulary {
    using Ids = std::vector<int64_t>;

    // Finds the added tokens, the longest first, and leaves the text between them to `tokenizePlain`.
    Ids tokenize(std::string_view text, const std::function<void(std::string_view, Ids&)>& tokenizePlain) const;
    // Throws if an id is outside the text encoder's embedding table.
    void requireIdsBelow(int64_t tokens) const;
    int64_t requireToken(const std::string& token, const std::string& role) const;
    std::string fingerprint() const;

    fs::path source;
    std::unordered_map<std::string, int64_t> ids;
    std::unordered_map<std::string, size_t> mergeRanks; // Keyed "left right"; the lowest rank merges first.
    std::vector<std::string> addedTokens;               // Found whole in the text, before the pre-tokenizer runs.
    std::vector<SplitRule> preTokenizer;                // From tokenizer.json. Empty if the files state none.
};

} // namespace burnish
