#pragma once

#include "data/cache.h"
#include "data/dataset.h"

#include <unordered_map>

namespace burnish {

// What earlier checks found, so that an image is decoded again only when its file has changed.
class CheckedImages {
public:
    // `subject` names the set of images.
    CheckedImages(Cache& cache, const std::string& subject);

    // Safe from any thread, even during `add`.
    const ImageFacts* find(const DataFile& file) const;
    void add(const DataFile& file, const ImageFacts& facts);
    // After a whole scan, what was not added is forgotten. A cache that cannot be written costs only time.
    void save(bool scanIsDone) const;

private:
    Cache& m_cache;
    std::string m_key;
    std::unordered_map<uint64_t, ImageFacts> m_earlier; // By the file's version.
    std::unordered_map<uint64_t, ImageFacts> m_added;
    bool m_hasNews = false;
};

} // namespace burnish
