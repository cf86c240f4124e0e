#pragma once

#include "core/files.h"

#include <functional>
#include <optional>

namespace burnish {

// An exclusive flock() on writing `partialOf(path)` and renaming it to `path`.
class WriteLock {
public:
    // Blocks until it is acquired, polling `onWait`, which may throw to give up.
    WriteLock(const fs::path& path, const std::function<void()>& onWait);
    ~WriteLock();
    WriteLock(const WriteLock&) = delete;
    WriteLock& operator=(const WriteLock&) = delete;

private:
    fs::path m_path;
    std::optional<File> m_file;
};

} // namespace burnish
