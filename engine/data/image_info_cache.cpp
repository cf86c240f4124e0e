#include "data/image_info_cache.h"

#include "core/binary_packer.h"
#include "core/error.h"
#include "core/text.h"
#include "data/image_file.h"

namespace burnish {

ImageInfoCache::ImageInfoCache(Cache& cache, const std::string& datasetName)
    : m_cache(cache), m_key(Cache::keyOf(concat("checks by ", decoderVersions(), " of ", datasetName))) {
    const std::string bytes = cache.read(m_key).value_or("");
    for (Unpacker packed(bytes); !packed.isDone();) {
        const auto version = packed.take<uint64_t>();
        m_stored[version] = {std::string(packed.takeText()), packed.take<Size>(), packed.take<PerceptualHash>()};
    }
}

const ImageInfo* ImageInfoCache::find(const DataFile& file) const {
    const auto stored = m_stored.find(file.version());
    return stored != m_stored.end() ? &stored->second : nullptr;
}

void ImageInfoCache::add(const DataFile& file, const ImageInfo& info) {
    m_added[file.version()] = info;
    m_isDirty |= !m_stored.contains(file.version());
}

void ImageInfoCache::save(bool scanIsDone) const {
    if (!m_isDirty)
        return;
    Packer packer;
    for (const auto* table : {&m_added, &m_stored})
        for (const auto& [version, info] : *table)
            if (table == &m_added || (!scanIsDone && !m_added.contains(version)))
                packer.add(version).add(info.hash).add(info.size).add(info.perceptualHash);
    try {
        m_cache.write(m_key, packer.bytes());
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the images will just be checked again.
    }
}

} // namespace burnish
