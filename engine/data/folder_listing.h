#pragma once

#include "core/files.h"

#include <vector>

namespace burnish {

struct ListedPicture {
    fs::path path;
    fs::path captionFile; // Empty when there is none.
};

struct FolderListing {
    std::vector<ListedPicture> pictures; // Ordered by path.
    std::vector<std::string> problems;
};

// Pairs the pictures at any depth with their caption files, by name alone. Passes over hidden files and folders, and
// over Burnish's own runs, whose previews must never become data.
FolderListing listFolder(const fs::path& folder);

} // namespace burnish
