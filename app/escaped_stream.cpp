#include "app/escaped_stream.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"

#include <QAnyStringView>
#include <array>
#include <bit>
#include <cerrno>
#include <system_error>

namespace burnish {
namespace {

// The first UTF-8 character, or a single byte if it is invalid.
std::string_view firstCharacter(std::string_view text) {
    const std::string_view character = text.substr(0, std::max(1, std::countl_one(static_cast<uint8_t>(text.front()))));
    return QUtf8StringView(character).isValidUtf8() ? character : text.substr(0, 1);
}

} // namespace

std::string escapeControls(std::string_view text) {
    std::string escaped;
    while (!text.empty()) {
        const std::string_view character = firstCharacter(text);
        text.remove_prefix(character.size());
        const auto code = static_cast<uint8_t>(character.back()); // C1 controls are 0xC2, then the code point.
        const bool isControl = (character.size() == 1 || character.front() == '\xC2') &&
                               ((code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7F && code < 0xA0));
        escaped += isControl ? "\\u00" + hexOf(std::array{code}) : character;
    }
    return escaped;
}

void EscapedStream::requireWritten(const std::string& name) {
    sync();
    if (m_errno != 0)
        throw failure(concat("Cannot write to ", name, ": ", std::generic_category().message(m_errno), "."),
                      "What was printed is incomplete. Send it to a place that has room for it.");
}

std::streamsize EscapedStream::xsputn(const char* text, std::streamsize count) {
    const std::string escaped = escapeControls({text, static_cast<size_t>(count)});
    if (std::fwrite(escaped.data(), 1, escaped.size(), m_file) < escaped.size())
        m_errno = errno;
    return count;
}

EscapedStream::int_type EscapedStream::overflow(int_type letter) {
    if (const char byte = traits_type::to_char_type(letter); letter != traits_type::eof())
        xsputn(&byte, 1);
    return traits_type::not_eof(letter);
}

int EscapedStream::sync() {
    if (std::fflush(m_file) != 0)
        m_errno = errno;
    return 0;
}

} // namespace burnish
