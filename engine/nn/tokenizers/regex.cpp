#include "nn/tokenizers/regex.h"

#include "core/text.h"
#include "core/text_file.h"

#include <array>

#define PCRE2_CODE_UNIT_WIDTH 8 // NOLINT(cppcoreguidelines-macro-usage)
#include <pcre2.h>

namespace burnish {
namespace {

// PCRE2's \s also matches U+180E. That of Oniguruma, for which the patterns were written, does not.
std::string withUnicodeWhitespace(std::string_view pattern) {
    std::string result;
    while (!pattern.empty()) {
        const std::string_view item = pattern.substr(0, pattern.starts_with('\\') ? 2 : 1);
        if (item == "\\s" || item == "\\S")
            result += concat(item == "\\s" ? "\\p" : "\\P", "{White_Space}");
        else
            result += item;
        pattern.remove_prefix(item.size());
    }
    return result;
}

Error regexError(const fs::path& source, int code) {
    std::array<char, 256> message{};
    pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
    return badInput(concat(source, " has a pre-tokenizer pattern that cannot be run: ", message.data(), "."),
                    "Download the model's tokenizer folder again.");
}

} // namespace

void requireUtf8(std::string_view text) {
    if (!isUtf8(text))
        throw badInput("The prompt is not in UTF-8.", "Set the terminal or the script to UTF-8.");
}

Regex::Regex(std::string_view pattern, fs::path source) : m_source(std::move(source)) {
    const std::string text = withUnicodeWhitespace(pattern);
    int error = 0;
    size_t errorOffset = 0;
    m_code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                               PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &errorOffset, nullptr),
                 pcre2_code_free);
    if (!m_code)
        throw regexError(m_source, error);
    pcre2_jit_compile(m_code.get(), PCRE2_JIT_COMPLETE); // Where JIT is not allowed, the interpreter runs.
}

std::vector<std::string_view> Regex::split(std::string_view text) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                    pcre2_match_data_free);
    std::vector<std::string_view> parts;
    size_t done = 0;
    while (done < text.size()) {
        // PCRE2's own check of UTF-8 would read the rest of the text for every match.
        const int status = pcre2_match(m_code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), done,
                                       PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
        if (status == PCRE2_ERROR_NOMATCH)
            break;
        if (status < 0)
            throw regexError(m_source, status);
        const size_t* bounds = pcre2_get_ovector_pointer(match.get());
        parts.push_back(text.substr(done, bounds[0] - done));
        parts.push_back(text.substr(bounds[0], bounds[1] - bounds[0]));
        done = bounds[1];
    }
    parts.push_back(text.substr(done));
    return parts;
}

} // namespace burnish
