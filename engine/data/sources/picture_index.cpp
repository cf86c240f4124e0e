#include "data/sources/picture_index.h"

#include "data/sources/names.h"

namespace burnish {
namespace {

constexpr size_t ambiguous = SIZE_MAX;

} // namespace

PictureIndex::PictureIndex(const std::vector<std::string_view>& names) : m_names(names) {
    for (size_t index = 0; index < names.size(); ++index) {
        const auto add = [&](Places& places, std::string_view key) {
            if (const auto [place, isNew] = places.emplace(key, index); !isNew)
                place->second = ambiguous;
        };
        const std::string name = folded(names[index]);
        add(m_byName, names[index]);
        add(m_byFoldedName, name);
        add(m_byFoldedStem, withoutExtension(name));
        add(m_byLastPart, lastPartOf(name));
    }
}

std::optional<size_t> PictureIndex::findIn(const Places& places, const std::string& key) {
    const auto found = places.find(key);
    return found != places.end() && found->second != ambiguous ? std::optional(found->second) : std::nullopt;
}

std::optional<size_t> PictureIndex::findLoosely(const std::string& name) const {
    if (const auto exact = findIn(m_byName, name))
        return exact;
    const auto found = findIn(m_byFoldedName, folded(name));
    return found ? found : findIn(m_byFoldedStem, folded(name));
}

std::optional<size_t> PictureIndex::find(const std::string& folder, const std::string& spelling) const {
    if (const auto exact = findIn(m_byName, folder + spelling))
        return exact;
    std::string path = tidyPath(spelling);
    if (isAbsolute(path)) // It may be another machine's, so its longest ending that is here counts.
        while (path.find('/') != std::string::npos)
            if (const auto found = findLoosely(folder + path.erase(0, path.find('/') + 1)))
                return found;
    if (const auto found = findLoosely(folder + path))
        return found;
    // A bare name may stand for a file in a folder below.
    const auto below = isAbsolute(tidyPath(spelling)) ? std::nullopt : findIn(m_byLastPart, folded(path));
    return below && m_names[*below].starts_with(folder) ? below : std::nullopt;
}

} // namespace burnish
