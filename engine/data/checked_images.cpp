#include "data/checked_images.h"

#include "core/error.h"
#include "core/packing.h"
#include "core/text.h"
#include "data/image_file.h"

namespace burnish {

CheckedImages::CheckedImages(Cache& cache, const std::string& subject)
    : m_cache(cache), m_key(Cache::keyOf(concat("checks by ", decoderVersions(), " of ", subject))) {
    const std::string bytes = cache.read(m_key).value_or("");
    for (Unpacker packed(bytes); !packed.isDone();) {
        const auto version = packed.take<uint64_t>();
        m_earlier[version] = {std::string(packed.takeText()), packed.take<Size>(), packed.take<PerceptualHash>()};
    }
}

const ImageFacts* CheckedImages::find(const DataFile& file) const {
    const auto earlier = m_earlier.find(file.version());
    return earlier != m_earlier.end() ? &earlier->second : nullptr;
}

void CheckedImages::add(const DataFile& file, const ImageFacts& facts) {
    m_added[file.version()] = facts;
    m_hasNews |= !m_earlier.contains(file.version());
}

void CheckedImages::save(bool scanIsDone) const {
    if (!m_hasNews)
        return;
    Packer packer;
    for (const auto* table : {&m_added, &m_earlier})
        for (const auto& [version, facts] : *table)
            if (table == &m_added || (!scanIsDone && !m_added.contains(version)))
                packer.add(version).add(facts.hash).add(facts.size).add(facts.look);
    try {
        m_cache.write(m_key, packer.bytes());
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the images will just be checked again.
    }
}

} // namespace burnish
