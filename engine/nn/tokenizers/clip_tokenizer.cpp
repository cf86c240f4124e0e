#include "nn/tokenizers/clip_tokenizer.h"

#include "core/text.h"

#include <algorithm>
#include <array>

namespace burnish {
namespace {

constexpr const char* clipPattern =
    R"(<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+)";

} // namespace

ClipTokenizer::ClipTokenizer(const TokenizerFiles& files, int64_t vocabularySize, int64_t positions,
                             bool exclamationPads)
    : m_length(std::max<int64_t>(positions, 3)) {
    Vocabulary vocabulary = readVocabulary(files, vocabularySize);
    vocabulary.requireIdsBelow(vocabularySize);
    const std::vector<ConfigFile> configs = tokenizerConfigs(files);
    for (const ConfigFile& config : configs) {
        const double length = config.number("model_max_length", static_cast<double>(m_length)); // 1e30 when unset.
        m_length = static_cast<size_t>(std::clamp(length, 3.0, static_cast<double>(m_length)));
    }

    const auto special = [&](const char* key, const char* fallback) {
        const std::string token = specialToken(configs, key, fallback);
        vocabulary.addedTokens.push_back(token);
        return vocabulary.requireToken(token, key);
    };
    m_start = special("bos_token", "<|startoftext|>");
    m_end = special("eos_token", "<|endoftext|>");
    m_padding = special("pad_token", files.padsWithZero ? "!" : "<|endoftext|>");
    m_unknown = special("unk_token", "<|endoftext|>");
    if (!exclamationPads)
        std::erase(vocabulary.addedTokens, "!");
    m_bpe = BpeTokenizer(std::move(vocabulary), {.preTokenizer = {{clipPattern, false}, {byteLevelPattern}},
                                                 .lowercase = true,
                                                 .endOfWordSuffix = "</w>",
                                                 .unknownToken = m_unknown});
}

std::vector<int64_t> ClipTokenizer::chunk(const std::vector<int64_t>& tokens, size_t index) const {
    std::vector<int64_t> ids{m_start};
    for (size_t position = index * capacity(); position < std::min(tokens.size(), (index + 1) * capacity()); ++position)
        ids.push_back(tokens[position]);
    ids.push_back(m_end);
    ids.resize(m_length, m_padding);
    return ids;
}

std::string ClipTokenizer::fingerprint() const {
    return concat(m_bpe.fingerprint(), join(std::array{m_start, m_end, m_padding, m_unknown}, " "), " ", m_length, " ");
}

} // namespace burnish
