#include "data/sources/sidecars.h"

#include "core/text.h"
#include "data/sources/names.h"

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

bool isJson(const DataFile& file) {
    return extensionOf(file.name) == ".json";
}

int rankOf(const DataFile& file, const PairingRules& rules) {
    const std::string extension = extensionOf(file.name);
    if (extension == rules.captionExtension)
        return 3;
    return extension == ".txt" ? 2 : static_cast<int>(!isJson(file));
}

// For cat.jpg, cat.jpg.txt goes before cat.txt, and any text file before a JSON file.
void assignBy(KeyOf keyOf, std::vector<Candidate>& images, std::vector<DataFile>& files, const PairingRules& rules) {
    std::unordered_map<std::string, std::shared_ptr<const DataFile>> best;
    for (const DataFile& file : files)
        if (auto& holder = best[keyOf(withoutExtension(file.name))];
            !holder || rankOf(file, rules) > rankOf(*holder, rules))
            holder = std::make_shared<DataFile>(file);

    std::set<std::string> taken;
    for (Candidate& candidate : images) {
        if (best.empty() || candidate.hasTextSidecar())
            continue;
        const std::string_view name = candidate.image.file.name;
        for (const std::string_view stem : {withoutExtension(name), name}) {
            if (const auto found = best.find(keyOf(stem)); found != best.end()) {
                if (!candidate.sidecar || !isJson(*found->second))
                    candidate.sidecar = found->second;
                taken.insert(found->first);
            }
        }
    }
    std::erase_if(files, [&](const DataFile& file) { return taken.contains(keyOf(withoutExtension(file.name))); });
}

// `readers` has every caption file that goes with some image.
void noteRivals(const std::vector<Candidate>& images, std::map<std::string, int> readers, Findings& findings) {
    for (const Candidate& candidate : images)
        if (candidate.hasTextSidecar())
            ++readers[candidate.sidecar->path];
    std::vector<std::string> unread;
    std::vector<std::string> shared;
    for (const auto& [path, count] : readers)
        if (count != 1)
            (count == 0 ? unread : shared).push_back(path);
    findings.noteSome("Not read, since the image has another caption file", unread);
    findings.noteSome("Shared by several images of one name", shared);
}

bool isAnyFolder(std::string_view) {
    return true;
}

bool isNoFolder(std::string_view) {
    return false;
}

// The images that lack a caption file, by their paths less one folder, with and without their extensions.
std::map<std::string, std::vector<Candidate*>> claimsOf(std::vector<Candidate>& images,
                                                        bool (*isDropped)(std::string_view)) {
    std::map<std::string, std::vector<Candidate*>> claims;
    for (Candidate& candidate : images) {
        const std::string& path = candidate.image.file.path;
        const std::string key = folded(withoutFolder(path, findFolder(path, isDropped)));
        if (!candidate.hasTextSidecar())
            for (const std::string& each : {key, std::string(withoutExtension(key))})
                claims[each].push_back(&candidate);
    }
    return claims;
}

} // namespace

// A looser rule sees only the files that the stricter ones have left, so none takes another image's caption.
std::vector<DataFile> assignSidecars(std::vector<Candidate>& images, std::vector<DataFile> files,
                                     const PairingRules& rules, Findings& findings) {
    std::map<std::string, int> readers;
    for (const DataFile& file : files)
        if (!isJson(file))
            readers[file.path] = 0;
    assignBy(exactly, images, files, rules);
    assignBy(folded, images, files, rules);
    if (rules.byFirstDot)
        assignBy(upToFirstDot, images, files, rules);
    for (const DataFile& file : files)
        readers.erase(file.path);
    noteRivals(images, std::move(readers), findings);
    return files;
}

void assignFromCaptionFolders(std::vector<Candidate>& images, std::vector<DataFile>& files, Findings& findings) {
    const auto isInCaptions = [](const DataFile& file) {
        return kindByName(file.name) == FileKind::Caption && !findFolder(file.path, isNamedAsCaptions).empty();
    };
    std::vector<std::string> taken;
    for (const auto isDropped : {isNoFolder, isNamedAsImages, isAnyFolder}) {
        if (std::ranges::none_of(files, isInCaptions))
            break;
        auto claims = claimsOf(images, isDropped);
        std::erase_if(files, [&](const DataFile& file) {
            const std::string_view stem = withoutExtension(file.path);
            const std::vector<Candidate*>& claimants =
                claims[folded(withoutFolder(stem, findFolder(stem, isNamedAsCaptions)))];
            const auto isElsewhere = [&](const Candidate* each) { // cats/1.png and dogs/1.png cannot both be meant.
                return folderOf(each->image.file.path) != folderOf(claimants.front()->image.file.path);
            };
            if (!isInCaptions(file) || claimants.empty() || std::ranges::any_of(claimants, isElsewhere))
                return false;
            for (Candidate* candidate : claimants)
                candidate->sidecar = std::make_shared<DataFile>(file);
            taken.push_back(file.path);
            return true;
        });
    }
    findings.noteSome("Read from a folder of captions", taken);
}

void placeCaptionFiles(std::vector<Candidate>& images, const PairingRules& rules) {
    std::unordered_map<std::string, int> namesakes;
    for (const Candidate& candidate : images)
        ++namesakes[folded(withoutExtension(candidate.image.file.name))];
    for (Candidate& candidate : images) {
        DatasetImage& image = candidate.image;
        const std::string_view path = image.file.path;
        const bool sharesItsStem = namesakes[folded(withoutExtension(image.file.name))] > 1;
        if (image.file.isMember())
            continue;
        if (candidate.hasTextSidecar())
            image.captionFile = candidate.sidecar->path;
        else
            image.captionFile = concat(sharesItsStem ? path : withoutExtension(path), rules.captionExtension);
    }
}

} // namespace burnish
