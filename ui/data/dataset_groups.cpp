#include "ui/data/dataset_groups.h"

#include "data/sources/file_names.h"

namespace burnish {
namespace {

// Images, and the captions and hidden files that were dragged in with them.
std::vector<bool> findLooseFiles(const std::vector<DataSource>& sources) {
    std::set<fs::path> imageFolders;
    for (const DataSource& source : sources)
        if (kindByName(source.path.string()) == FileKind::Image)
            imageFolders.insert(source.path.parent_path());
    std::vector<bool> areLoose;
    areLoose.reserve(sources.size());
    for (const DataSource& source : sources) {
        const std::string name = source.path.filename();
        const FileKind kind = kindByName(name);
        areLoose.push_back(imageFolders.contains(source.path.parent_path()) &&
                           (kind == FileKind::Image || kind == FileKind::Caption || kind == FileKind::Mask ||
                            isJsonName(name) || isHiddenOrSystem(name)));
    }
    return areLoose;
}

bool fitOneCard(const DataSource& a, const DataSource& b) {
    return a.path.parent_path() == b.path.parent_path() && a.trigger == b.trigger && a.repeats == b.repeats &&
           a.prior == b.prior && a.references == b.references && a.share + b.share == 0;
}

} // namespace

std::vector<DatasetGroup> groupDatasets(const std::vector<DataSource>& sources) {
    constexpr size_t maxGroups = 40;
    const std::vector<bool> areLoose = findLooseFiles(sources);
    std::vector<DatasetGroup> groups;
    for (size_t index = 0; index < sources.size(); ++index) {
        DatasetGroup* last = groups.empty() ? nullptr : &groups.back();
        if (last != nullptr && areLoose[index] && areLoose[index - 1] &&
            fitOneCard(sources[index], sources[index - 1])) {
            *last = {last->first, last->count + 1, DatasetGroup::Kind::LooseFiles};
        } else if (last != nullptr && groups.size() == maxGroups) {
            *last = {last->first, sources.size() - last->first, DatasetGroup::Kind::Overflow};
            break;
        } else {
            groups.push_back({index});
        }
    }
    return groups;
}

} // namespace burnish
