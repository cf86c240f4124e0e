#pragma once

#include "core/error.h"
#include "core/files.h"

namespace burnish {

struct NotText : Error {
    NotText(std::string problem, std::string remedy)
        : Error(ErrorKind::BadInput, std::move(problem), std::move(remedy)) {}
};

bool isUtf8(std::string_view bytes);

// UTF-8 with "\n" line endings, from UTF-8 or from UTF-16 with a byte order mark. Anything else is NotText.
std::string decodeText(std::string_view bytes, const fs::path& source);
std::string readTextFile(const fs::path& path, uint64_t limitBytes);

// toml++ limits the depth of values, but a key of very many dotted parts overflows its stack.
void requireShallowKeys(std::string_view toml, const fs::path& path);

} // namespace burnish
