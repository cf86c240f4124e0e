#include "nn/tokenizers/words.h"

#include "core/text_file.h"

#include <algorithm>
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

std::u32string toPoints(std::string_view utf8) {
    std::u32string points;
    while (!utf8.empty()) {
        int32_t point = 0;
        utf8.remove_prefix(utf8proc_iterate(reinterpret_cast<const uint8_t*>(utf8.data()), std::ssize(utf8), &point));
        points += static_cast<char32_t>(point);
    }
    return points;
}

std::u32string composed(std::string_view text) {
    const std::string valid = asUtf8(text);
    uint8_t* bytes = nullptr;
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): these are flags.
    const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    const auto length =
        utf8proc_map(reinterpret_cast<const uint8_t*>(valid.data()), std::ssize(valid), &bytes, options);
    const std::unique_ptr<uint8_t, decltype(&std::free)> owner(bytes, &std::free);
    return toPoints({reinterpret_cast<const char*>(bytes), static_cast<size_t>(std::max<utf8proc_ssize_t>(0, length))});
}

std::u32string lowered(std::u32string_view text) {
    std::u32string points;
    for (const char32_t point : text) {
        points += static_cast<char32_t>(utf8proc_tolower(static_cast<int32_t>(point)));
        if (point == 0x130) // İ is the one letter whose lower case is two code points.
            points += U'\u0307';
    }
    return points;
}

// 0 unless the text starts with one.
size_t contractionLength(std::u32string_view text) {
    for (const std::u32string_view contraction : {U"'s", U"'t", U"'re", U"'ve", U"'m", U"'ll", U"'d"})
        if (text.starts_with(contraction))
            return contraction.size();
    return 0;
}

size_t endOfRun(std::u32string_view text, size_t start, Kind kind) {
    while (start < text.size() && kindOf(text[start]) == kind)
        ++start;
    return start;
}

size_t clipWordLength(std::u32string_view text) {
    if (const size_t length = contractionLength(text))
        return length;
    const Kind kind = kindOf(text.front());
    return kind == Kind::Number ? 1 : endOfRun(text, 0, kind);
}

size_t qwenWordLength(std::u32string_view text) {
    constexpr std::u32string_view lineEnds = U"\r\n";
    if (const size_t length = contractionLength(lowered(text.substr(0, 3))))
        return length;
    const Kind kind = kindOf(text.front());
    if (kind == Kind::Number)
        return 1;
    if (const size_t end = endOfRun(text, 1, Kind::Letter);
        kind == Kind::Letter || (end > 1 && lineEnds.find(text.front()) == std::u32string::npos))
        return end;
    if (const size_t end = endOfRun(text, 1, Kind::Sign); kind == Kind::Sign || (end > 1 && text.front() == U' '))
        return std::min(text.size(), text.find_first_not_of(lineEnds, end));
    const std::u32string_view spaces = text.substr(0, endOfRun(text, 0, Kind::Space));
    if (const size_t last = spaces.find_last_of(lineEnds); last != std::u32string::npos)
        return last + 1;
    // The last space joins what follows.
    return spaces.size() > 1 && spaces.size() < text.size() ? spaces.size() - 1 : spaces.size();
}

} // namespace

std::vector<std::string> clipWords(std::string_view text) {
    const std::u32string points = lowered(composed(text));
    std::vector<std::string> words;
    for (std::u32string_view rest = points; !rest.empty();) {
        const size_t length = clipWordLength(rest);
        if (kindOf(rest.front()) != Kind::Space)
            words.push_back(toUtf8(rest.substr(0, length)));
        rest.remove_prefix(length);
    }
    return words;
}

std::vector<std::string> qwenWords(std::string_view text) {
    const std::u32string points = composed(text);
    std::vector<std::string> words;
    for (std::u32string_view rest = points; !rest.empty();) {
        const size_t length = qwenWordLength(rest);
        words.push_back(toUtf8(rest.substr(0, length)));
        rest.remove_prefix(length);
    }
    return words;
}

std::string withPlainSpaces(std::string_view text) {
    std::u32string points = toPoints(asUtf8(text));
    std::ranges::replace_if(points, [](char32_t point) { return kindOf(point) == Kind::Space; }, U' ');
    return toUtf8(points);
}

std::string asUtf8(std::string_view text) {
    if (!isUtf8(text))
        throw badInput("The prompt is not in UTF-8.", "Set the terminal or the script to UTF-8.");
    return std::string(text);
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
