#include "data/sources/image_discovery.h"

#include "core/error.h"
#include "core/text.h"
#include "data/sources/file_names.h"
#include "data/sources/source_reader.h"

#include <unordered_map>

namespace burnish {
namespace {

void markLeftOut(const DataSource& source, ImageCandidates& found) {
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

// A folder of regularisation images, masks or references may lie inside another source's folder.
void dropAuxiliaryFolders(const DataSource& source, const std::vector<DataSource>& sources, ImageCandidates& found) {
    const auto dropFolder = [&](const fs::path& folder) {
        if (!folder.empty() && !isInside(source.path, folder))
            std::erase_if(found.images,
                          [&](const ImageCandidate& each) { return isInside(each.image.file.path, folder); });
    };
    for (const DataSource& other : sources) {
        dropFolder(other.maskFolder);
        std::ranges::for_each(other.references, dropFolder);
        if (other.prior && !source.prior)
            dropFolder(other.path);
    }
}

// Dragging in all of a folder's files also adds its captions and hidden files, which are not sources of their own.
class CompanionFiles {
public:
    explicit CompanionFiles(const std::vector<DataSource>& sources) {
        for (const DataSource& source : sources) {
            if (kindByName(source.path.string()) == FileKind::Image) {
                m_folders.insert(source.path.parent_path());
                m_stems.insert({source.path.string(), std::string(withoutExtension(source.path.string()))});
            }
        }
    }

    bool contains(const fs::path& path) const {
        const std::string name = path.filename();
        const bool isJsonSidecar = isJsonName(name) && m_stems.contains(std::string(withoutExtension(path.string())));
        return m_folders.contains(path.parent_path()) && isFile(path) &&
               (kindByName(name) == FileKind::Caption || isJsonSidecar || isHiddenOrSystem(name));
    }

private:
    std::set<fs::path> m_folders;
    std::set<std::string> m_stems;
};

// A folder and a file in it may both be given. A table or a config says most about an image, so it takes precedence.
void removeDuplicates(const std::vector<DataSource>& sources, std::vector<ImageCandidates>& found) {
    std::unordered_map<std::string, DatasetImage*> earlier;
    for (const bool describing : {true, false}) {
        for (size_t index = 0; index < sources.size(); ++index) {
            const DataSource& source = sources[index];
            if (describesImages(source.path.string()) != describing)
                continue;
            const std::string settings =
                concat(source.repeats, source.flip, source.randomCrop, source.prior, static_cast<int>(source.masks),
                       static_cast<int>(source.captionLines), source.wildcards, "\n", source.trigger, "\n",
                       source.caption, "\n", source.captionColumn, "\n", join(source.references, "\n"), "\n");
            std::erase_if(found[index].images, [&](const ImageCandidate& each) {
                const auto same = earlier.find(settings + each.image.file.path);
                if (same != earlier.end())
                    same->second->leftOut |= each.image.leftOut;
                return same != earlier.end();
            });
            for (ImageCandidate& each : found[index].images)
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

ImageCandidates findCandidates(const std::vector<DataSource>& sources, Cache& cache, const Poll& poll,
                               const Dataset* format1Dataset) {
    const CompanionFiles companions(sources);
    SourceReader reader(cache, poll, format1Dataset);
    std::vector<ImageCandidates> bySource(sources.size());
    for (size_t index = 0; index < sources.size(); ++index) {
        const DataSource& source = sources[index];
        if (companions.contains(source.path))
            continue;
        if (awaitsRegularisationImages(source)) {
            bySource[index].findings.notes.push_back(concat("The base model will generate regularisation images into ",
                                                            source.path, " before it is trained."));
            continue;
        }
        ImageCandidates& found = bySource[index] = reader.read(source);
        if (sources.size() > 1 && found.images.empty() && isNamedAsCaptions(source.path.filename().string())) {
            found = {}; // A caption folder, which is read with the images beside it.
            continue;
        }
        dropAuxiliaryFolders(source, sources, found);
        if (source.prior && found.images.empty())
            throw badInput(concat("There is no regularisation image in ", source.path, ", but it is not empty."),
                           "Correct its path. Or empty it, hidden files too, and the base model will generate some.");
        if (sources.size() > 1 && found.images.empty() && found.findings.problems.empty())
            found.findings.problems.push_back({nameAsUtf8(source.path.filename()),
                                               concat("There is no image in ", source.path, ". Check the path.")});
        markLeftOut(source, found);
        for (ImageCandidate& candidate : found.images)
            candidate.image.source = index;
    }
    if (sources.size() == 1)
        return std::move(bySource.front());

    removeDuplicates(sources, bySource);
    ImageCandidates all;
    for (ImageCandidates& found : bySource)
        all.append(std::move(found));
    return all;
}

} // namespace burnish
