#include "nn/tokenizers/bpe_tokenizer.h"

#include "core/text.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utf8proc.h>
#include <utility>

namespace burnish {
namespace {

std::string encodeUtf8(int32_t codePoint) {
    std::array<uint8_t, 4> bytes{};
    return {bytes.begin(), bytes.begin() + utf8proc_encode_char(codePoint, bytes.data())};
}

std::string toNfc(std::string_view text) {
    uint8_t* bytes = nullptr;
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): these are flags.
    const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    const auto length = utf8proc_map(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &bytes, options);
    const std::unique_ptr<uint8_t, decltype(&std::free)> owner(bytes, &std::free);
    return {bytes, bytes + std::max<utf8proc_ssize_t>(0, length)};
}

std::string toLowercase(std::string_view text) {
    std::string lower;
    for (int32_t point = 0; !text.empty();) {
        text.remove_prefix(utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &point));
        lower += encodeUtf8(utf8proc_tolower(point));
        if (point == 0x130) // İ is the one letter whose lower case is two code points.
            lower += encodeUtf8(0x307);
    }
    return lower;
}

const std::array<std::string, 256>& symbolsOfBytes() {
    static const auto table = [] {
        std::array<std::string, 256> symbols;
        for (int32_t byte = 0, spare = 256; byte < 256; ++byte) {
            const bool printable = (byte >= 33 && byte <= 126) || (byte >= 161 && byte != 173);
            symbols.at(byte) = encodeUtf8(printable ? byte : spare++);
        }
        return symbols;
    }();
    return table;
}

} // namespace

std::vector<std::string> byteSymbols(std::string_view word) {
    std::vector<std::string> symbols;
    for (const char byte : word)
        symbols.push_back(symbolsOfBytes().at(static_cast<uint8_t>(byte)));
    return symbols;
}

BpeTokenizer::BpeTokenizer(Vocabulary vocabulary, BpeConfig config)
    : m_vocabulary(std::move(vocabulary)), m_config(std::move(config)) {
    if (m_vocabulary.preTokenizer.empty())
        m_vocabulary.preTokenizer = m_config.preTokenizer;
    for (const SplitRule& rule : m_vocabulary.preTokenizer)
        m_regexes.emplace_back(rule.pattern, m_vocabulary.source);
}

std::vector<int64_t> BpeTokenizer::tokenize(std::string_view text) const {
    requireUtf8(text);
    return m_vocabulary.tokenize(text, [this](std::string_view plain, std::vector<int64_t>& ids) {
        const std::string normalised = m_config.lowercase ? toLowercase(toNfc(plain)) : toNfc(plain);
        for (const std::string_view word : preTokenize(normalised))
            encodeWord(word, ids);
    });
}

// The published pre-tokenizer is left out, so that tokenizer.json and vocab.json give the same cache keys.
std::string BpeTokenizer::fingerprint() const {
    std::string fingerprint = m_vocabulary.fingerprint();
    if (m_vocabulary.preTokenizer != m_config.preTokenizer)
        for (const SplitRule& rule : m_vocabulary.preTokenizer)
            fingerprint += concat(rule.pattern, rule.keepsGaps ? " isolated " : " removed ");
    return fingerprint;
}

std::vector<std::string_view> BpeTokenizer::preTokenize(std::string_view text) const {
    std::vector<std::string_view> words{text};
    for (size_t rule = 0; rule < m_regexes.size(); ++rule) {
        const bool keepsGaps = m_vocabulary.preTokenizer[rule].keepsGaps;
        for (const std::string_view word : std::exchange(words, {})) {
            const std::vector<std::string_view> parts = m_regexes[rule].split(word);
            for (size_t index = 0; index < parts.size(); ++index)
                if (index % 2 == 1 || (keepsGaps && !parts[index].empty()))
                    words.push_back(parts[index]);
        }
    }
    return words;
}

std::vector<std::string> BpeTokenizer::applyMerges(std::vector<std::string> symbols) const {
    const auto rankAt = [&](size_t left) {
        const auto found = m_vocabulary.mergeRanks.find(concat(symbols[left], " ", symbols[left + 1]));
        return found == m_vocabulary.mergeRanks.end() ? SIZE_MAX : found->second;
    };
    while (true) {
        size_t best = SIZE_MAX;
        for (size_t left = 0; left + 1 < symbols.size(); ++left)
            best = std::min(best, rankAt(left));
        if (best == SIZE_MAX)
            return symbols;
        for (size_t left = 0; left + 1 < symbols.size(); ++left) {
            if (rankAt(left) == best) {
                symbols[left] += symbols[left + 1];
                symbols[++left].clear();
            }
        }
        std::erase(symbols, "");
    }
}

void BpeTokenizer::encodeWord(std::string_view word, std::vector<int64_t>& ids) const {
    std::vector<std::string> symbols = byteSymbols(word);
    symbols.back() += m_config.endOfWordSuffix;
    for (const std::string& symbol : applyMerges(std::move(symbols))) {
        if (const auto found = m_vocabulary.ids.find(symbol); found != m_vocabulary.ids.end())
            ids.push_back(found->second);
        else if (m_config.unknownToken)
            ids.push_back(*m_config.unknownToken);
    }
}

BpeDecoder::BpeDecoder(const Vocabulary& vocabulary) {
    for (const auto& [token, id] : vocabulary.ids)
        m_tokens[id] = token;
    for (const std::string& token : vocabulary.addedTokens)
        m_tokens.erase(vocabulary.ids.at(token));
}

std::string BpeDecoder::decode(const std::vector<int64_t>& ids) const {
    const std::array<std::string, 256>& symbols = symbolsOfBytes();
    std::string bytes;
    for (const int64_t id : ids) {
        const auto token = m_tokens.find(id);
        for (std::string_view rest = token != m_tokens.end() ? token->second : std::string_view(); !rest.empty();) {
            const auto* symbol =
                std::ranges::find_if(symbols, [&](const std::string& each) { return rest.starts_with(each); });
            if (symbol == symbols.end())
                break;
            bytes += static_cast<char>(symbol - symbols.begin());
            rest.remove_prefix(symbol->size());
        }
    }
    return bytes;
}

} // namespace burnish
