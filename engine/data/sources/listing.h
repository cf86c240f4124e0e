#pragma once

#include "data/cache.h"
#include "data/data_file.h"

namespace burnish {

// The files of a folder or an archive, less the litter.
struct Listing {
    std::vector<DataFile> files;
    Findings findings;
};

// Called again and again during long work, which it may end by throwing.
using Poll = std::function<void()>;

inline constexpr int64_t maxFolderLevels = 64;

enum class Depth : std::uint8_t { Top, Any };

// Follows links, but enters no folder twice, and none of Burnish's own runs, whose previews must never become data.
Listing listFolder(const fs::path& folder, Depth depth, const Poll& poll);

// A plain tar is read where it lies. Any other archive is unpacked into one entry of the cache, which holds it. So no
// member's name is ever used as a path. Each member's name gets `prefix`.
Listing listArchive(const DataFile& archive, const std::string& prefix, Cache& cache, const Poll& poll);

} // namespace burnish
