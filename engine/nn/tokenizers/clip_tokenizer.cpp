#include "nn/tokenizers/clip_tokenizer.h"

#include "core/text.h"
#include "nn/tokenizers/words.h"

#include <algorithm>
#include <array>

namespace burnish {

ClipTokenizer::ClipTokenizer(const TokenizerFiles& files, int64_t vocabularySize, int64_t positions,
                             bool exclamationPads)
    : m_vocabulary(readVocabulary(files, vocabularySize)), m_length(std::max<int64_t>(positions, 3)) {
    m_vocabulary.requireWithin(vocabularySize);
    const std::vector<ConfigFile> configs = tokenizerConfigs(files);
    for (const ConfigFile& config : configs) {
        const double length = config.number("model_max_length", static_cast<double>(m_length)); // 1e30 when unset.
        m_length = static_cast<size_t>(std::clamp(length, 3.0, static_cast<double>(m_length)));
    }

    const auto special = [&](const char* key, std::string token) {
        for (const ConfigFile& config : configs)
            token = config.text(key, token);
        m_vocabulary.addedTokens.push_back(token);
        return m_vocabulary.requireToken(token, key);
    };
    m_start = special("bos_token", "<|startoftext|>");
    m_end = special("eos_token", "<|endoftext|>");
    m_padding = special("pad_token", files.padsWithZero ? "!" : "<|endoftext|>");
    m_unknown = special("unk_token", "<|endoftext|>");
    if (!exclamationPads)
        std::erase(m_vocabulary.addedTokens, "!");
}

std::vector<int64_t> ClipTokenizer::chunk(const std::vector<int64_t>& tokens, size_t index) const {
    std::vector<int64_t> ids{m_start};
    for (size_t place = index * capacity(); place < std::min(tokens.size(), (index + 1) * capacity()); ++place)
        ids.push_back(tokens[place]);
    ids.push_back(m_end);
    ids.resize(m_length, m_padding);
    return ids;
}

std::string ClipTokenizer::fingerprint() const {
    return concat(m_vocabulary.fingerprint(), join(std::array{m_start, m_end, m_padding, m_unknown}, " "), " ",
                  m_length, " ");
}

std::vector<int64_t> ClipTokenizer::tokenize(std::string_view text) const {
    return m_vocabulary.tokenize(text, [this](std::string_view plain, std::vector<int64_t>& ids) {
        for (const std::string& word : clipWords(plain))
            appendWord(word, ids);
    });
}

void ClipTokenizer::appendWord(const std::string& word, std::vector<int64_t>& ids) const {
    std::vector<std::string> symbols = byteSymbols(word);
    symbols.back() += "</w>";
    for (const std::string& symbol : m_vocabulary.merged(std::move(symbols))) {
        const auto found = m_vocabulary.ids.find(symbol);
        ids.push_back(found == m_vocabulary.ids.end() ? m_unknown : found->second);
    }
}

} // namespace burnish
