#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Text for messages and files. Nothing here depends on the locale.
namespace burnish {

// The shortest text that reads back as the same number.
std::string formatNumber(double value);
std::string formatFixed(double value, int decimals);
// Three significant digits, like printf's %.3g.
std::string formatShort(double value);
// "99.9 %", rounded down.
std::string formatShare(double share);
std::string formatBytes(std::uintmax_t bytes);
// As in 6GiB, 7.5 GB or 800MiB, to the nearest MiB. A card sold as 8 GB has 8 GiB, so both spellings mean that.
std::optional<uint64_t> parseBytes(const std::string& size);
// "45 s", "3 min 20 s", "2 h 5 min".
std::string formatDuration(double seconds);
// "1 image", "1,600 images".
std::string counted(int64_t count, std::string_view noun);
inline std::string firstLine(const std::string& text) {
    return text.substr(0, text.find('\n'));
}
std::string zeroPadded(int64_t number, size_t digits);

template <class Part>
std::string toText(const Part& part) {
    if constexpr (std::same_as<Part, std::filesystem::path>)
        return part.string();
    else if constexpr (std::integral<Part>)
        return std::to_string(part);
    else if constexpr (std::floating_point<Part>)
        return formatNumber(part);
    else
        return std::string(part);
}

template <class... Parts>
std::string concat(const Parts&... parts) {
    std::string text;
    (text.append(toText(parts)), ...);
    return text;
}

template <class Range>
std::string join(const Range& parts, std::string_view separator) {
    std::string text;
    bool first = true;
    for (const auto& part : parts) {
        text += concat(first ? "" : separator, part);
        first = false;
    }
    return text;
}

// Dumps a json or an ordered_json on one line. Invalid UTF-8 becomes U+FFFD.
template <class AnyJson>
std::string compactJson(const AnyJson& json) {
    return json.dump(-1, ' ', false, AnyJson::error_handler_t::replace);
}

std::vector<std::string> split(std::string_view text, char separator);
// An empty separator splits nothing.
std::vector<std::string> split(std::string_view text, std::string_view separator);
std::string_view trimmed(std::string_view text);
bool isAscii(std::string_view text);
std::string asciiLower(std::string text);

// Natural sort order: "blocks.2" before "blocks.10".
bool naturallyBefore(std::string_view a, std::string_view b);

// The candidate at the smallest Levenshtein distance; empty when none is close.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

} // namespace burnish
