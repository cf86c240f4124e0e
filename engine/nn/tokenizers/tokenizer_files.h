#pragma once

#include "formats/config_file.h"
#include "nn/tokenizers/vocabulary.h"

namespace burnish {

inline constexpr int64_t clipVocabularySize = 49408;

struct TokenizerFiles {
    fs::path folder;           // Empty for the CLIP tokenizer that is bundled with Burnish.
    bool padsWithZero = false; // For the bundled one: pad with `!`, as SD 2 and SDXL's second encoder do.
};

// From tokenizer.json, or from vocab.json with merges.txt. The bundled one is cut to its first merges if `tokens`
// are too few for all.
Vocabulary readVocabulary(const TokenizerFiles& files, int64_t tokens);

// tokenizer_config.json, then special_tokens_map.json, which overrides it: SD 2 names its pad token only there.
std::vector<ConfigFile> tokenizerConfigs(const TokenizerFiles& files);

// The text of a token such as `pad_token`.
std::string specialToken(const std::vector<ConfigFile>& configs, const std::string& key, std::string fallback);

// In the layout that transformers loads.
void copyTokenizer(const fs::path& from, const fs::path& to);
void writePublishedTokenizer(const fs::path& folder, const TokenizerFiles& files, int64_t tokens, int64_t positions);

} // namespace burnish
