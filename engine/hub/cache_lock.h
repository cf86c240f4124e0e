#pragma once

#include "core/files.h"
#include "hub/http_download.h"

namespace burnish {

// Waits for, and holds, the file lock that huggingface_hub uses for a download.
class CacheLock {
public:
    // `variable` is the environment variable to suggest if the cache is read-only.
    CacheLock(const fs::path& file, const char* variable, const CancelCheck& checkCancelled);

private:
    std::optional<File> m_file;
};

} // namespace burnish
