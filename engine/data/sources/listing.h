#pragma once

#include "data/data_file.h"
#include "data/disk_cache.h"

#include <set>

namespace burnish {

// The files of a folder or an archive, without hidden and system files.
struct Listing {
    std::vector<DataFile> files;
    Findings findings;
};

// Called often during long work. It may throw to cancel.
using Poll = std::function<void()>;

inline constexpr int64_t maxFolderLevels = 64;

enum class Depth : std::uint8_t { Top, Any };

// Follows symlinks, but enters no folder twice. Skips Burnish's runs, whose samples must never become training data.
Listing listFolder(const fs::path& folder, Depth depth, const Poll& poll);

// An uncompressed tar is read in place. Any other archive is unpacked into the cache. `prefix` is prepended to each
// name.
Listing listArchive(const DataFile& archive, const std::string& prefix, Cache& cache, const Poll& poll);

// Removes other trainers' caches, samples and control images, folders of masks and depth maps, and the test and
// validation splits beside `train`. Returns the names of the removed images.
std::set<std::string> dropNonTrainingFiles(Listing& listing);

} // namespace burnish
