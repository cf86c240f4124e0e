#pragma once

#include "core/files.h"

#include <optional>
#include <string>

namespace burnish {

// Nothing if the bytes are not valid in that encoding, which is named as iconv names it.
std::optional<std::string> toUtf8(std::string bytes, const char* encoding);

// UTF-8 with "\n" line endings, from UTF-8, UTF-16 or Windows-1252 with any line ending.
std::string decodeText(std::string_view bytes);

// The same, for the bytes of a file, which is refused if they are no text.
std::string decodeTextFile(std::string_view bytes, const fs::path& path);
std::string readTextFile(const fs::path& path, uint64_t limitBytes);

// toml++ limits the depth of values, but a key of very many dotted parts overflows its stack.
void requireShallowKeys(std::string_view toml, const fs::path& path);

} // namespace burnish
