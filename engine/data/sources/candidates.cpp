#include "data/sources/candidates.h"

#include "core/error.h"
#include "core/text.h"
#include "data/sources/names.h"
#include "data/sources/source_reader.h"

#include <unordered_map>

namespace burnish {
namespace {

void markLeftOut(const DataSource& source, Candidates& found) {
    std::map<std::string, bool> matched;
    for (const std::string& name : source.leaveOut)
        matched[name] = false;
    for (auto& [image, sidecar] : found.images)
        if (const auto entry = matched.find(image.file.name); entry != matched.end())
            entry->second = image.leftOut = true;
    for (const auto& [name, isMatched] : matched)
        if (!isMatched)
            found.findings.notes.push_back(
                concat("`leave_out` names ", name, ", but ", source.path, " has no such image."));
}

// A folder of regularisation images or of masks may lie among the images that it serves.
void dropThoseOfOthers(const DataSource& source, const std::vector<DataSource>& sources, Candidates& found) {
    const auto dropFolder = [&](const fs::path& folder) {
        if (!folder.empty() && !isInside(source.path, folder))
            std::erase_if(found.images, [&](const Candidate& each) { return isInside(each.image.file.path, folder); });
    };
    for (const DataSource& other : sources) {
        dropFolder(other.maskFolder);
        if (other.prior && !source.prior)
            dropFolder(other.path);
    }
}

// Whoever selects all of a folder's files drops its captions and litter too, which the images find for themselves.
class Companions {
public:
    explicit Companions(const std::vector<DataSource>& sources) {
        for (const DataSource& source : sources) {
            if (kindByName(source.path.string()) == FileKind::Image) {
                m_folders.insert(source.path.parent_path());
                m_stems.insert({source.path.string(), std::string(withoutExtension(source.path.string()))});
            }
        }
    }

    bool include(const fs::path& path) const {
        const std::string name = path.filename();
        const bool isOnesJson =
            extensionOf(name) == ".json" && m_stems.contains(std::string(withoutExtension(path.string())));
        return m_folders.contains(path.parent_path()) && isFile(path) &&
               (kindByName(name) == FileKind::Caption || isOnesJson || isLitter(name));
    }

private:
    std::set<fs::path> m_folders;
    std::set<std::string> m_stems;
};

// A folder and a file in it may be dropped together. A table or a config knows most about an image, so it goes first.
void dropRepeated(const std::vector<DataSource>& sources, std::vector<Candidates>& found) {
    std::unordered_map<std::string, DatasetImage*> earlier;
    for (const bool describing : {true, false}) {
        for (size_t index = 0; index < sources.size(); ++index) {
            const DataSource& source = sources[index];
            if (describesImages(source.path.string()) != describing)
                continue;
            const std::string settings =
                concat(source.repeats, source.flip, source.randomCrop, source.prior, static_cast<int>(source.masks),
                       static_cast<int>(source.captionLines), source.wildcards, "\n", source.trigger, "\n",
                       source.caption, "\n", source.captionColumn, "\n");
            std::erase_if(found[index].images, [&](const Candidate& each) {
                const auto same = earlier.find(settings + each.image.file.path);
                if (same != earlier.end())
                    same->second->leftOut |= each.image.leftOut;
                return same != earlier.end();
            });
            for (Candidate& each : found[index].images)
                earlier.emplace(settings + each.image.file.path, &each.image);
        }
    }
}

} // namespace

bool awaitsRegularisationImages(const DataSource& source) {
    if (source.prior && !isFile(source.path))
        requireListable(source.path);
    return source.prior && !isFile(source.path) && entriesOf(source.path).empty();
}

Candidates findCandidates(const std::vector<DataSource>& sources, Cache& cache, const Poll& poll,
                          const Dataset* format1) {
    const Companions companions(sources);
    SourceReader reader(cache, poll, format1);
    std::vector<Candidates> bySource(sources.size());
    for (size_t index = 0; index < sources.size(); ++index) {
        const DataSource& source = sources[index];
        if (companions.include(source.path))
            continue;
        if (awaitsRegularisationImages(source)) {
            bySource[index].findings.notes.push_back(
                concat("The base model will draw regularisation images into ", source.path, " before it is trained."));
            continue;
        }
        Candidates& found = bySource[index] = reader.read(source);
        if (sources.size() > 1 && found.images.empty() && isNamedAsCaptions(source.path.filename().string())) {
            found = {}; // The images beside it find it for themselves.
            continue;
        }
        dropThoseOfOthers(source, sources, found);
        if (source.prior && found.images.empty())
            throw badInput(concat("There is no regularisation image in ", source.path, ", but it is not empty."),
                           "Correct its path. Or empty it, hidden files too, and the base model will draw some.");
        if (sources.size() > 1 && found.images.empty() && found.findings.problems.empty())
            found.findings.problems.push_back({nameAsUtf8(source.path.filename()),
                                               concat("There is no image in ", source.path, ". Check the path.")});
        markLeftOut(source, found);
        for (Candidate& candidate : found.images)
            candidate.image.source = index;
    }
    if (sources.size() == 1)
        return std::move(bySource.front());

    dropRepeated(sources, bySource);
    Candidates all;
    for (Candidates& found : bySource)
        all.append(std::move(found));
    return all;
}

} // namespace burnish
