#pragma once

#include <array>
#include <functional>
#include <set>
#include <string>

namespace burnish {

inline constexpr std::array tokenizerFileNames{
    "tokenizer.json",          "vocab.json",        "merges.txt",         "spiece.model", "tokenizer_config.json",
    "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"};

// A repository's files, whether on the hub or in the cache.
struct RepositoryView {
    std::string name;
    std::set<std::string> files;
    std::function<std::string(const std::string& file)> read;
};

// The files that Burnish reads: the configs, and one set of weights for each network. Throws if the
// repository lacks one, or holds another kind of model.
std::set<std::string> neededFiles(const RepositoryView& repository);

} // namespace burnish
