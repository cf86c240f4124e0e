#pragma once

#include "core/error.h"
#include "core/files.h"

#include <cerrno>

// The system's reason for a failed read or write, put into words.
namespace burnish {

Error readError(const fs::path& path, int code = errno);
Error writeError(const fs::path& path, int code = errno);

} // namespace burnish
