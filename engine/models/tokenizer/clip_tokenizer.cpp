#include "models/tokenizer/clip_tokenizer.h"

#include "core/hash.h"
#include "core/text.h"
#include "formats/config_file.h"
#include "models/tokenizer/clip_words.h"

#include <algorithm>
#include <array>

namespace burnish {

ClipTokenizer::ClipTokenizer(const TokenizerFiles& files, int64_t vocabularySize, int64_t positions)
    : m_vocabulary(readVocabulary(files, vocabularySize)), m_length(std::max<int64_t>(positions, 3)) {
    const std::string remedy = "Check that the tokenizer and the text encoder come from the same model.";
    for (const auto& [token, id] : m_vocabulary.ids)
        if (id < 0 || id >= vocabularySize)
            throw badInput(concat(m_vocabulary.source, " gives `", token, "` the id ", id,
                                  ", but the text encoder has ", counted(vocabularySize, "token"), "."),
                           remedy);

    std::vector<ConfigFile> configs; // The later one wins: SD 2 names its padding, "!", only there.
    for (const char* name : {"tokenizer_config.json", "special_tokens_map.json"})
        if (!files.folder.empty() && isFile(files.folder / name))
            configs.emplace_back(files.folder / name);
    for (const ConfigFile& config : configs) {
        const double length = config.number("model_max_length", static_cast<double>(m_length)); // 1e30 when unset.
        m_length = static_cast<size_t>(std::clamp(length, 3.0, static_cast<double>(m_length)));
    }

    const auto special = [&](const char* key, std::string token) {
        for (const ConfigFile& config : configs)
            token = config.text(key, token);
        if (!m_vocabulary.ids.contains(token))
            throw badInput(concat(m_vocabulary.source, " lacks the ", key, " `", token, "`."), remedy);
        m_vocabulary.addedTokens.push_back(token);
        return m_vocabulary.ids.at(token);
    };
    m_start = special("bos_token", "<|startoftext|>");
    m_end = special("eos_token", "<|endoftext|>");
    m_padding = special("pad_token", files.padsWithZero ? "!" : "<|endoftext|>");
    m_unknown = special("unk_token", "<|endoftext|>");
    std::erase(m_vocabulary.addedTokens, "");
    std::ranges::sort(m_vocabulary.addedTokens, std::greater(), &std::string::size); // The longest match wins.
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
    uint64_t entries = 0; // A sum, since the tables have no order.
    for (const auto& [token, id] : m_vocabulary.ids)
        entries += hash64(concat(token, "=", id));
    for (const auto& [pair, rank] : m_vocabulary.mergeRanks)
        entries += hash64(concat(pair, "#", rank));
    return concat(entries, " ", join(m_vocabulary.addedTokens, " "), " ",
                  join(std::array{m_start, m_end, m_padding, m_unknown}, " "), " ", m_length, " ");
}

std::vector<int64_t> ClipTokenizer::tokenize(std::string_view text) const {
    std::vector<int64_t> ids;
    while (!text.empty()) {
        size_t plainLength = text.size();
        const std::string* added = nullptr;
        for (const std::string& token : m_vocabulary.addedTokens) {
            if (const size_t place = text.find(token); place < plainLength) {
                plainLength = place;
                added = &token;
            }
        }
        for (const std::string& word : clipWords(text.substr(0, plainLength)))
            appendWord(word, ids);
        if (added == nullptr)
            break;
        ids.push_back(m_vocabulary.ids.at(*added));
        text.remove_prefix(plainLength + added->size());
    }
    return ids;
}

void ClipTokenizer::appendWord(const std::string& word, std::vector<int64_t>& ids) const {
    std::vector<std::string> symbols = byteSymbols(word);
    symbols.back() += "</w>";

    const auto rankAt = [&](size_t left) {
        const auto found = m_vocabulary.mergeRanks.find(concat(symbols[left], " ", symbols[left + 1]));
        return found == m_vocabulary.mergeRanks.end() ? SIZE_MAX : found->second;
    };
    while (true) {
        size_t best = SIZE_MAX;
        for (size_t left = 0; left + 1 < symbols.size(); ++left)
            best = std::min(best, rankAt(left));
        if (best == SIZE_MAX)
            break;
        for (size_t left = 0; left + 1 < symbols.size(); ++left) {
            if (rankAt(left) == best) {
                symbols[left] += symbols[left + 1];
                symbols[++left].clear();
            }
        }
        std::erase(symbols, "");
    }

    for (const std::string& symbol : symbols) {
        const auto found = m_vocabulary.ids.find(symbol);
        ids.push_back(found == m_vocabulary.ids.end() ? m_unknown : found->second);
    }
}

} // namespace burnish
