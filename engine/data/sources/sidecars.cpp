#include "data/sources/sidecars.h"

#include "core/text.h"
#include "data/sources/file_names.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace burnish {
namespace {

using KeyOf = std::string (*)(std::string_view stem);

std::string exactly(std::string_view stem) {
    return std::string(stem);
}

std::string upToFirstDot(std::string_view stem) {
    return std::string(stem.substr(0, stem.find('.', folderOf(stem).size())));
}

int rankOf(const DataFile& file, const PairingRules& rules) {
    const std::string extension = extensionOf(file.name);
    if (extension == rules.captionExtension)
        return 3;
    return extension == ".txt" ? 2 : static_cast<int>(!isJsonName(file.name));
}

// For cat.jpg, cat.jpg.txt takes precedence over cat.txt, and any text file over a JSON file.
void assignBy(KeyOf keyOf, std::vector<ImageCandidate>& images, std::vector<DataFile>& files,
              const PairingRules& rules) {
    std::unordered_map<std::string, std::shared_ptr<const DataFile>> best;
    for (const DataFile& file : files)
        if (auto& preferred = best[keyOf(withoutExtension(file.name))];
            !preferred || rankOf(file, rules) > rankOf(*preferred, rules))
            preferred = std::make_shared<DataFile>(file);

    std::set<std::string> paired;
    for (ImageCandidate& candidate : images) {
        if (best.empty() || candidate.hasTextSidecar())
            continue;
        const std::string_view name = candidate.image.file.name;
        for (const std::string_view stem : {withoutExtension(name), name}) {
            if (const auto found = best.find(keyOf(stem)); found != best.end()) {
                if (!candidate.sidecar || !isJsonName(found->second->name))
                    candidate.sidecar = found->second;
                paired.insert(found->first);
            }
        }
    }
    std::erase_if(files, [&](const DataFile& file) { return paired.contains(keyOf(withoutExtension(file.name))); });
}

// `useCounts` has a key for every caption file that matches some image.
void noteAmbiguousCaptions(const std::vector<ImageCandidate>& images, std::map<std::string, int> useCounts,
                           Findings& findings) {
    for (const ImageCandidate& candidate : images)
        if (candidate.hasTextSidecar())
            ++useCounts[candidate.sidecar->path];
    std::vector<std::string> unread;
    std::vector<std::string> shared;
    for (const auto& [path, count] : useCounts)
        if (count != 1)
            (count == 0 ? unread : shared).push_back(path);
    findings.addNote("Not read, since the image has another caption file", unread);
    findings.addNote("Shared by several images of one name", shared);
}

bool isAnyFolder(std::string_view) {
    return true;
}

bool isNoFolder(std::string_view) {
    return false;
}

// The images that lack a caption file, by their paths less one folder, with and without their extensions.
std::map<std::string, std::vector<ImageCandidate*>> claimsOf(std::vector<ImageCandidate>& images,
                                                             bool (*isDropped)(std::string_view)) {
    std::map<std::string, std::vector<ImageCandidate*>> claims;
    for (ImageCandidate& candidate : images) {
        const std::string& path = candidate.image.file.path;
        const std::string key = caseFolded(withoutFolder(path, findFolder(path, isDropped)));
        if (!candidate.hasTextSidecar())
            for (const std::string& each : {key, std::string(withoutExtension(key))})
                claims[each].push_back(&candidate);
    }
    return claims;
}

} // namespace

// The rules run from strict to loose, each on the files that are left, so none takes another image's caption.
std::vector<DataFile> assignSidecars(std::vector<ImageCandidate>& images, std::vector<DataFile> files,
                                     const PairingRules& rules, Findings& findings) {
    std::map<std::string, int> useCounts;
    for (const DataFile& file : files)
        if (!isJsonName(file.name))
            useCounts[file.path] = 0;
    assignBy(exactly, images, files, rules);
    assignBy(caseFolded, images, files, rules);
    if (rules.byFirstDot)
        assignBy(upToFirstDot, images, files, rules);
    for (const DataFile& file : files)
        useCounts.erase(file.path);
    noteAmbiguousCaptions(images, std::move(useCounts), findings);
    return files;
}

void assignFromCaptionFolders(std::vector<ImageCandidate>& images, std::vector<DataFile>& files, Findings& findings) {
    const auto isInCaptions = [](const DataFile& file) {
        return kindByName(file.name) == FileKind::Caption && !findFolder(file.path, isNamedAsCaptions).empty();
    };
    std::vector<std::string> paired;
    for (const auto isDropped : {isNoFolder, isNamedAsImages, isAnyFolder}) {
        if (std::ranges::none_of(files, isInCaptions))
            break;
        auto claims = claimsOf(images, isDropped);
        std::erase_if(files, [&](const DataFile& file) {
            const std::string_view stem = withoutExtension(file.path);
            const std::vector<ImageCandidate*>& claimants =
                claims[caseFolded(withoutFolder(stem, findFolder(stem, isNamedAsCaptions)))];
            const auto isElsewhere =
                [&](const ImageCandidate* each) { // cats/1.png and dogs/1.png cannot both be meant.
                    return folderOf(each->image.file.path) != folderOf(claimants.front()->image.file.path);
                };
            if (!isInCaptions(file) || claimants.empty() || std::ranges::any_of(claimants, isElsewhere))
                return false;
            for (ImageCandidate* candidate : claimants)
                candidate->sidecar = std::make_shared<DataFile>(file);
            paired.push_back(file.path);
            return true;
        });
    }
    findings.addNote("Read from a folder of captions", paired);
}

void assignCaptionPaths(std::vector<ImageCandidate>& images, const PairingRules& rules) {
    std::unordered_map<std::string, int> stemCounts;
    for (const ImageCandidate& candidate : images)
        ++stemCounts[caseFolded(withoutExtension(candidate.image.file.name))];
    for (ImageCandidate& candidate : images) {
        DatasetImage& image = candidate.image;
        const std::string_view path = image.file.path;
        const bool sharesItsStem = stemCounts[caseFolded(withoutExtension(image.file.name))] > 1;
        if (image.file.isMember())
            continue;
        if (candidate.hasTextSidecar())
            image.captionFile = candidate.sidecar->path;
        else
            image.captionFile = concat(sharesItsStem ? path : withoutExtension(path), rules.captionExtension);
    }
}

} // namespace burnish
