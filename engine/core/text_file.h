#pragma once

#include "core/files.h"

#include <string>

namespace burnish {

// UTF-8 with "\n" line endings, from UTF-8, UTF-16 or Windows-1252 with any line ending.
std::string decodeText(std::string_view bytes);

std::string readTextFile(const fs::path& path, uint64_t limitBytes);

} // namespace burnish
