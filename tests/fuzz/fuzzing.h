#pragma once

#include "core/text.h"
#include "support/reading.h"

#include <sys/mman.h>

namespace burnish::testing {

// Hands the bytes to a reader, as a file that exists only in memory.
inline int fuzz(Reader read, const uint8_t* bytes, size_t count) {
    static const fs::path path = concat("/proc/self/fd/", memfd_create("input", 0));
    File(path, File::Mode::Replace).write(0, {reinterpret_cast<const char*>(bytes), count});
    isAccepted(read, path);
    return 0;
}

} // namespace burnish::testing
