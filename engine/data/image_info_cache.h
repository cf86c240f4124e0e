#pragma once

#include "data/dataset.h"
#include "data/disk_cache.h"

#include <unordered_map>

namespace burnish {

// Caches each image's hash and size, so that a scan decodes an image again only if its file has changed.
class ImageInfoCache {
public:
    // `datasetName` identifies the set of images.
    ImageInfoCache(Cache& cache, const std::string& datasetName);

    // Safe from any thread, even during `add`.
    const ImageInfo* find(const DataFile& file) const;
    void add(const DataFile& file, const ImageInfo& info);
    // After a complete scan, entries that were not added are dropped. Write errors are ignored.
    void save(bool scanIsDone) const;

private:
    Cache& m_cache;
    std::string m_key;
    std::unordered_map<uint64_t, ImageInfo> m_stored; // By the file's version.
    std::unordered_map<uint64_t, ImageInfo> m_added;
    bool m_isDirty = false;
};

} // namespace burnish
