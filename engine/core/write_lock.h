#pragma once

#include "core/files.h"

#include <functional>
#include <optional>

namespace burnish {

// The sole right to build something at `partialOf(path)` and rename it to `path`. It dies with its holder.
class WriteLock {
public:
    // Waits for it. `whileTaken` is called until then, and may throw to give up.
    WriteLock(const fs::path& path, const std::function<void()>& whileTaken);
    ~WriteLock();
    WriteLock(const WriteLock&) = delete;
    WriteLock& operator=(const WriteLock&) = delete;

private:
    fs::path m_path;
    std::optional<File> m_file;
};

} // namespace burnish
