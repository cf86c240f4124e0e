#include "models/tokenizer/clip_words.h"

#include "core/text_file.h"

#include <array>
#include <cstdlib>
#include <memory>
#include <utf8proc.h>

namespace burnish {
namespace {

enum class Kind : std::uint8_t { Space, Letter, Number, Sign };

Kind kindOf(char32_t point) {
    const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(point));
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO)
        return Kind::Letter;
    if (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO)
        return Kind::Number;
    const bool separator = category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
    return separator || (point >= U'\t' && point <= U'\r') || point == 0x85 ? Kind::Space : Kind::Sign;
}

std::string toUtf8(std::u32string_view points) {
    std::string text;
    for (const char32_t point : points) {
        std::array<uint8_t, 4> bytes{};
        text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<int32_t>(point), bytes.data()));
    }
    return text;
}

std::u32string normalised(std::string_view text) {
    uint8_t* composed = nullptr;
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): these are flags.
    const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    const auto length =
        utf8proc_map(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &composed, options);
    const std::unique_ptr<uint8_t, decltype(&std::free)> owner(composed, &std::free);
    if (length == UTF8PROC_ERROR_INVALIDUTF8) // An argument typed in another encoding.
        return normalised(decodeText(text));

    std::u32string points;
    for (utf8proc_ssize_t place = 0; place < length;) {
        int32_t point = 0;
        place += utf8proc_iterate(composed + place, length - place, &point);
        points += static_cast<char32_t>(utf8proc_tolower(point));
        if (point == 0x130) // İ is the one letter whose lower case is two code points.
            points += U'\u0307';
    }
    return points;
}

size_t wordLength(std::u32string_view text) {
    for (const std::u32string_view contraction : {U"'s", U"'t", U"'re", U"'ve", U"'m", U"'ll", U"'d"})
        if (text.starts_with(contraction))
            return contraction.size();
    const Kind kind = kindOf(text.front());
    size_t length = 1;
    while (kind != Kind::Number && length < text.size() && kindOf(text[length]) == kind)
        ++length;
    return length;
}

} // namespace

std::vector<std::string> clipWords(std::string_view text) {
    const std::u32string points = normalised(text);
    std::vector<std::string> words;
    for (std::u32string_view rest = points; !rest.empty();) {
        const size_t length = wordLength(rest);
        if (kindOf(rest.front()) != Kind::Space)
            words.push_back(toUtf8(rest.substr(0, length)));
        rest.remove_prefix(length);
    }
    return words;
}

std::vector<std::string> byteSymbols(std::string_view word) {
    static const auto table = [] {
        std::array<std::string, 256> symbols;
        char32_t spare = 256;
        for (char32_t byte = 0; byte < 256; ++byte) {
            const bool printable = (byte >= 33 && byte <= 126) || (byte >= 161 && byte != 173);
            symbols.at(byte) = toUtf8(std::u32string(1, printable ? byte : spare++));
        }
        return symbols;
    }();
    std::vector<std::string> symbols;
    for (const char byte : word)
        symbols.push_back(table.at(static_cast<uint8_t>(byte)));
    return symbols;
}

} // namespace burnish
