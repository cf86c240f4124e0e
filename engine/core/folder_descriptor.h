#pragma once

#include "core/files.h"

namespace burnish {

// A folder held by its file descriptor, so that renaming or replacing its path has no effect.
class FolderDescriptor {
public:
    explicit FolderDescriptor(fs::path path);
    ~FolderDescriptor();
    FolderDescriptor(const FolderDescriptor&) = delete;
    FolderDescriptor& operator=(const FolderDescriptor&) = delete;

    // /proc/self/fd/N, valid only in this process.
    const fs::path& path() const { return m_pinnedPath; }
    // Its current real path, or its last one if it was deleted.
    fs::path place() const;
    // True if deleted or moved to the trash.
    bool isDeleted() const;

private:
    fs::path m_originalPath;
    int m_descriptor;
    fs::path m_pinnedPath;
};

// Replaces each /proc/self/fd/N in a message with the folder's real path.
std::string withRealPaths(std::string text);

} // namespace burnish
