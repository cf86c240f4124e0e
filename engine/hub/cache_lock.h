#pragma once

#include "core/files.h"
#include "hub/download.h"

namespace burnish {

// Waits for, and holds, a lock of the kind that huggingface_hub takes on what it downloads.
class CacheLock {
public:
    // `variable` is the one that moves the cache, should it be read-only.
    CacheLock(const fs::path& file, const char* variable, const Heartbeat& heartbeat);

private:
    std::optional<File> m_file;
};

} // namespace burnish
