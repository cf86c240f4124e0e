#pragma once

#include "data/sources/caption_pairing.h"
#include "data/sources/caption_table.h"

#include <optional>
#include <unordered_map>

namespace burnish {

// Resolves a table's paths, however they are spelt, to images that were listed.
class ImageIndex {
public:
    explicit ImageIndex(const std::vector<ImageCandidate>& images);

    // Each row's image. `folder` is the table's, relative to the source.
    std::vector<std::optional<size_t>> findAll(const std::string& folder, const std::vector<CaptionRow>& rows) const;

private:
    using IndexMap = std::unordered_map<std::string, size_t>;

    static std::optional<size_t> findIn(const IndexMap& indexes, const std::string& key);
    std::optional<size_t> findLoosely(const std::string& name) const;
    std::optional<size_t> find(const std::string& folder, const std::string& spelling) const;

    const std::vector<ImageCandidate>& m_images;
    IndexMap m_byName;
    IndexMap m_byFoldedName;
    IndexMap m_byFoldedStem;
    IndexMap m_byLastPart;
};

} // namespace burnish
