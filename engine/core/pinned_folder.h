#pragma once

#include "core/files.h"

namespace burnish {

// A folder that is held open, so that it stays this folder whatever happens to its path.
class PinnedFolder {
public:
    explicit PinnedFolder(fs::path path);
    ~PinnedFolder();
    PinnedFolder(const PinnedFolder&) = delete;
    PinnedFolder& operator=(const PinnedFolder&) = delete;

    // Always leads into it, but only in this process.
    const fs::path& path() const { return m_pinnedPath; }
    // Where it is now, as others call it. For one that is deleted, where it was.
    fs::path place() const;
    // Or moved to the trash.
    bool isDeleted() const;

private:
    fs::path m_firstPath;
    int m_descriptor;
    fs::path m_pinnedPath;
};

// With each pinned folder's path replaced by its place.
std::string withFolderPlaces(std::string text);

} // namespace burnish
