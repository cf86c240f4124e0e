#include "data/sources/image_index.h"

#include "data/sources/file_names.h"

#include <algorithm>

namespace burnish {
namespace {

constexpr size_t ambiguous = SIZE_MAX;

int64_t commonSuffixLength(std::string_view one, std::string_view other) {
    return std::ranges::mismatch(one.rbegin(), one.rend(), other.rbegin(), other.rend()).in1 - one.rbegin();
}

} // namespace

ImageIndex::ImageIndex(const std::vector<ImageCandidate>& images) : m_images(images) {
    for (size_t index = 0; index < images.size(); ++index) {
        const auto add = [&](IndexMap& indexes, std::string_view key) {
            if (const auto [entry, isNew] = indexes.emplace(key, index); !isNew)
                entry->second = ambiguous;
        };
        const std::string name = caseFolded(images[index].image.file.name);
        add(m_byName, images[index].image.file.name);
        add(m_byFoldedName, name);
        add(m_byFoldedStem, withoutExtension(name));
        add(m_byLastPart, lastPartOf(name));
    }
}

std::optional<size_t> ImageIndex::findIn(const IndexMap& indexes, const std::string& key) {
    const auto found = indexes.find(key);
    return found != indexes.end() && found->second != ambiguous ? std::optional(found->second) : std::nullopt;
}

std::optional<size_t> ImageIndex::findLoosely(const std::string& name) const {
    if (const auto exact = findIn(m_byName, name))
        return exact;
    const auto found = findIn(m_byFoldedName, caseFolded(name));
    return found ? found : findIn(m_byFoldedStem, caseFolded(name));
}

std::optional<size_t> ImageIndex::find(const std::string& folder, const std::string& spelling) const {
    if (const auto exact = findIn(m_byName, folder + spelling))
        return exact;
    std::string path = normalisePath(spelling);
    if (isAbsolute(path)) // It may be another machine's path, so try each suffix, the longest first.
        while (path.find('/') != std::string::npos)
            if (const auto found = findLoosely(folder + path.erase(0, path.find('/') + 1)))
                return found;
    if (const auto found = findLoosely(folder + path))
        return found;
    // A bare name may stand for a file in a folder below.
    const auto below = isAbsolute(normalisePath(spelling)) ? std::nullopt : findIn(m_byLastPart, caseFolded(path));
    return below && m_images[*below].image.file.name.starts_with(folder) ? below : std::nullopt;
}

// By suffix, /cats/1.png and /dogs/1.png both match dogs/1.png. The row whose folder is most like the image's wins.
std::vector<std::optional<size_t>> ImageIndex::findAll(const std::string& folder,
                                                       const std::vector<CaptionRow>& rows) const {
    std::vector<std::optional<size_t>> images;
    std::vector<std::string> claims;
    std::unordered_map<size_t, std::string> likeliest;
    for (const CaptionRow& row : rows) {
        const std::optional<size_t> found = images.emplace_back(find(folder, row.file));
        if (const std::string& claim = claims.emplace_back(folderOf(normalisePath(row.file)));
            found && isAbsolute(claim)) {
            const std::string_view own = folderOf(m_images[*found].image.file.path);
            if (std::string& best = likeliest[*found]; commonSuffixLength(claim, own) > commonSuffixLength(best, own))
                best = claim;
        }
    }
    for (size_t index = 0; index < rows.size(); ++index) {
        std::optional<size_t>& found = images[index];
        if (found && isAbsolute(claims[index]) && claims[index] != likeliest[*found])
            found.reset();
    }
    return images;
}

} // namespace burnish
