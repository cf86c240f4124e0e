#include "core/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

namespace burnish {
namespace {

template <class... Format>
std::string toChars(double value, Format... format) {
    std::array<char, 400> buffer{}; // The largest double has 309 digits.
    const auto result = std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, format...);
    return {buffer.data(), result.ptr};
}

size_t editDistance(std::string_view from, std::string_view to) {
    std::vector<size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column < row.size(); ++column) {
            const size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
            diagonal = std::exchange(row[column], std::min({replaced, row[column] + 1, row[column - 1] + 1}));
        }
    }
    return row.back();
}

} // namespace

std::string formatNumber(double value) {
    return toChars(value);
}

std::string formatFixed(double value, int decimals) {
    return toChars(value, std::chars_format::fixed, decimals);
}

std::string formatShort(double value) {
    return toChars(value, std::chars_format::general, 3);
}

std::string formatShare(double share) {
    return formatFixed(std::floor(1000 * share + 1e-3) / 10, 1) + " %";
}

std::string formatBytes(std::uintmax_t bytes) {
    constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB"};
    auto size = static_cast<double>(bytes);
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < units.size(); ++unit)
        size /= 1024;
    return concat(formatFixed(size, size == std::floor(size) ? 0 : 1), " ", units.at(unit));
}

std::optional<uint64_t> parseBytes(const std::string& size) {
    const std::string text = asciiLower(size);
    double number = 0;
    const std::string_view unit = trimmed(std::from_chars(text.data(), text.data() + text.size(), number).ptr);
    const bool isLarge = unit == "gib" || unit == "gb" || unit == "g";
    const double mebibytes = std::round(isLarge ? 1024 * number : number);
    if ((!isLarge && unit != "mib" && unit != "mb" && unit != "m") || std::isnan(mebibytes) || mebibytes < 1 ||
        mebibytes > 1e9)
        return std::nullopt;
    return static_cast<uint64_t>(mebibytes) << 20U;
}

std::string formatDuration(double seconds) {
    const int64_t whole = std::llround(seconds);
    if (whole < 60)
        return concat(whole, " s");
    if (whole < 3600)
        return concat(whole / 60, " min ", whole % 60, " s");
    return concat(whole / 3600, " h ", whole % 3600 / 60, " min");
}

std::string counted(int64_t count, std::string_view noun) {
    std::string digits = std::to_string(count);
    for (size_t index = digits.size(); index > 3; index -= 3)
        digits.insert(index - 3, ",");
    return concat(digits, " ", noun, count == 1 ? "" : "s");
}

std::string zeroPadded(int64_t number, size_t digits) {
    const std::string text = std::to_string(number);
    return std::string(digits - std::min(digits, text.size()), '0') + text;
}

std::vector<std::string> split(std::string_view text, char separator) {
    return split(text, std::string_view(&separator, 1));
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
    std::vector<std::string> parts;
    for (size_t end = text.find(separator); !separator.empty() && end != std::string::npos;
         end = text.find(separator)) {
        parts.emplace_back(text.substr(0, end));
        text.remove_prefix(end + separator.size());
    }
    parts.emplace_back(text);
    return parts;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view spaces = " \t\r\n";
    const size_t first = text.find_first_not_of(spaces);
    return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

bool isAscii(std::string_view text) {
    return std::ranges::all_of(text, [](char letter) { return static_cast<uint8_t>(letter) < 0x80; });
}

std::string asciiLower(std::string text) {
    for (char& letter : text)
        if (letter >= 'A' && letter <= 'Z')
            letter = static_cast<char>(letter - 'A' + 'a');
    return text;
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
    const auto best =
        std::ranges::min_element(candidates, {}, [&](const std::string& each) { return editDistance(word, each); });
    const size_t maxEdits = std::max<size_t>(word.size() > 3 ? 2 : 1, word.size() / 3);
    return best == candidates.end() || editDistance(word, *best) > maxEdits ? "" : *best;
}

bool naturallyBefore(std::string_view a, std::string_view b) {
    const auto [inA, inB] = std::ranges::mismatch(a, b);
    const auto isDigit = [](char each) { return each >= '0' && each <= '9'; };
    const auto digitsA = std::find_if_not(inA, a.end(), isDigit) - inA;
    const auto digitsB = std::find_if_not(inB, b.end(), isDigit) - inB;
    return digitsA == digitsB ? a < b : digitsA < digitsB;
}

} // namespace burnish
