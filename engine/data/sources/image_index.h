#pragma once

#include "data/sources/caption_table.h"
#include "data/sources/pairing.h"

#include <optional>
#include <unordered_map>

namespace burnish {

// Finds the image that a table means, however it spells the path. It can only ever find one that was listed.
class ImageIndex {
public:
    explicit ImageIndex(const std::vector<Candidate>& images);

    // Each row's image. `folder` is the table's own, as names spell it.
    std::vector<std::optional<size_t>> findAll(const std::string& folder, const std::vector<CaptionRow>& rows) const;

private:
    using Places = std::unordered_map<std::string, size_t>;

    static std::optional<size_t> findIn(const Places& places, const std::string& key);
    std::optional<size_t> findLoosely(const std::string& name) const;
    std::optional<size_t> find(const std::string& folder, const std::string& spelling) const;

    const std::vector<Candidate>& m_images;
    Places m_byName;
    Places m_byFoldedName;
    Places m_byFoldedStem;
    Places m_byLastPart;
};

} // namespace burnish
