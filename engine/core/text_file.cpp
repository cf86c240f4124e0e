#include "core/text_file.h"

#include "core/error.h"
#include "core/text.h"

#include <algorithm>
#include <iconv.h>

namespace burnish {
namespace {

const char* likelyEncoding(std::string_view bytes) {
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
        return "UTF-16";
    // Without a mark, UTF-16 shows in the empty halves of its Latin letters.
    if (5 * std::ranges::count(bytes, '\0') > std::ssize(bytes))
        return bytes.find('\0') % 2 == 1 ? "UTF-16LE" : "UTF-16BE";
    return "UTF-8";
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

// Cyrillic or Japanese in an older encoding has bytes that Windows-1252 lacks, or reads as a run of accents.
bool isOfAnotherScript(const std::string& line) {
    constexpr int unlikelyRun = 4;
    const auto isHigh = [](char letter) { return static_cast<uint8_t>(letter) >= 0x80; };
    return !toUtf8(line, "UTF-8") &&
           (!toUtf8(line, "WINDOWS-1252") || !std::ranges::search_n(line, unlikelyRun, true, {}, isHigh).empty());
}

std::string decodeLine(const std::string& bytes) {
    for (const char* encoding : {"UTF-8", "WINDOWS-1252", "ISO-8859-1"}) // Latin-1 accepts every byte.
        if (const auto text = toUtf8(bytes, encoding))
            return *text;
    throw failure("This system's C library cannot convert text.", "Install its character sets (gconv modules).");
}

struct Decoded {
    std::string text;
    size_t lineOfAnotherScript = 0; // The first, counted from 1.
};

Decoded decode(std::string_view bytes) {
    Decoded decoded;
    std::optional<std::string> text = toUtf8(std::string(bytes), likelyEncoding(bytes));
    if (!text) { // Line by line, since an older editor may have added to a file in UTF-8.
        std::vector<std::string> lines = split(withUnixLineEndings(bytes), '\n');
        if (const auto line = std::ranges::find_if(lines, isOfAnotherScript); line != lines.end())
            decoded.lineOfAnotherScript = line - lines.begin() + 1;
        for (std::string& line : lines)
            line = decodeLine(line);
        text = join(lines, "\n");
    }
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    decoded.text = withUnixLineEndings(std::string_view(*text).substr(text->starts_with(mark) ? mark.size() : 0));
    return decoded;
}

} // namespace

std::optional<std::string> toUtf8(std::string bytes, const char* encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<intptr_t>(converter) == -1)
        return std::nullopt;
    std::string text(3 * bytes.size(), '\0'); // The most that one byte can become.
    char* in = bytes.data();
    char* out = text.data();
    size_t inLeft = bytes.size();
    size_t outLeft = text.size();
    iconv(converter, &in, &inLeft, &out, &outLeft);
    iconv_close(converter);
    text.resize(text.size() - outLeft);
    return inLeft == 0 ? std::optional(text) : std::nullopt;
}

std::string decodeText(std::string_view bytes) {
    return decode(bytes).text;
}

std::string decodeTextFile(std::string_view bytes, const fs::path& path) {
    Decoded decoded = decode(bytes);
    if (decoded.text.find('\0') != std::string::npos)
        throw badInput(concat(path, " is not a text file."), "Check that it is the right file, and save it as UTF-8.");
    if (decoded.lineOfAnotherScript > 0)
        throw badInput(
            concat(path, ", line ", decoded.lineOfAnotherScript, ", is not in UTF-8, UTF-16 or Windows-1252."),
            "Save it as UTF-8.");
    return std::move(decoded.text);
}

std::string readTextFile(const fs::path& path, uint64_t limitBytes) {
    return decodeTextFile(readFile(path, limitBytes), path);
}

void requireShallowKeys(std::string_view toml, const fs::path& path) {
    constexpr int64_t maxDots = 1000; // Leaves room for those of a text.
    for (const std::string& line : split(toml, '\n'))
        if (std::ranges::count(line, '.') > maxDots)
            throw badInput(concat(path, " has a line that passes the limit of ", counted(maxDots, "dot"), "."),
                           "Save it again from the tool that made it.");
}

} // namespace burnish
