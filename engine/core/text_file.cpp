#include "core/text_file.h"

#include "core/text.h"

#include <algorithm>
#include <iconv.h>
#include <optional>

namespace burnish {
namespace {

// Nothing if the bytes are not valid in that encoding.
std::optional<std::string> convert(std::string bytes, const char* encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<intptr_t>(converter) == -1)
        throw failure("This system's C library cannot convert text.", "Install its character sets (gconv modules).");
    std::string text(2 * bytes.size(), '\0');
    char* in = bytes.data();
    char* out = text.data();
    size_t inLeft = bytes.size();
    size_t outLeft = text.size();
    iconv(converter, &in, &inLeft, &out, &outLeft);
    iconv_close(converter);
    text.resize(text.size() - outLeft);
    return inLeft == 0 ? std::optional(text) : std::nullopt;
}

std::string withUnixLineEndings(std::string_view text) {
    std::string result;
    char previous = '\0';
    for (const char letter : text) {
        if (letter != '\n' || previous != '\r')
            result += letter == '\r' ? '\n' : letter;
        previous = letter;
    }
    return result;
}

} // namespace

bool isUtf8(std::string_view bytes) {
    return isAscii(bytes) || convert(std::string(bytes), "UTF-8").has_value();
}

std::string decodeText(std::string_view bytes, const fs::path& source) {
    const bool isUtf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
    const std::optional<std::string> text = convert(std::string(bytes), isUtf16 ? "UTF-16" : "UTF-8");
    if (!text)
        throw NotText(concat(source, " is not in UTF-8, or in UTF-16 with a byte order mark."), "Save it as UTF-8.");
    if (const size_t nul = text->find('\0'); nul != std::string::npos)
        throw NotText(concat(source, " is not a text file: line ", 1 + std::ranges::count(text->substr(0, nul), '\n'),
                             " holds a NUL."),
                      "Check that it is the right file, and save it as UTF-8 with no NUL.");
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    return withUnixLineEndings(std::string_view(*text).substr(text->starts_with(mark) ? mark.size() : 0));
}

std::string readTextFile(const fs::path& path, uint64_t limitBytes) {
    return decodeText(readFile(path, limitBytes), path);
}

void requireShallowKeys(std::string_view toml, const fs::path& path) {
    constexpr int64_t maxDots = 1000; // Allows for the dots in a string value.
    for (const std::string& line : split(toml, '\n'))
        if (std::ranges::count(line, '.') > maxDots)
            throw badInput(concat(path, " has a line that passes the limit of ", counted(maxDots, "dot"), "."),
                           "Save it again from the tool that made it.");
}

} // namespace burnish
