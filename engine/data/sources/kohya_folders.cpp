#include "core/text.h"
#include "core/text_file.h"
#include "data/sources/file_names.h"
#include "data/sources/kohya.h"

#include <algorithm>
#include <charconv>
#include <map>

namespace burnish {
namespace {

struct KohyaFolder {
    std::string name;
    int64_t repeats = 1;
    std::string caption;
    bool isRegularisation = false;
    int64_t images = 0;
};

// Rejects leading zeros (01_intro) and years (2024_summer).
std::optional<int64_t> repeatsIn(std::string_view part) {
    constexpr int64_t maxRepeats = 1000;
    const std::string_view digits = part.substr(0, part.find('_'));
    int64_t repeats = -1;
    const bool isNumber = std::from_chars(digits.begin(), digits.end(), repeats).ptr == digits.end() && digits != part;
    return isNumber && toText(repeats) == digits && repeats >= 0 && repeats <= maxRepeats ? std::optional(repeats)
                                                                                          : std::nullopt;
}

// DCIM/100_FUJI, 101_PANA, and Canon's 102_0405.
bool isCameraFolder(const std::string& part, const std::string& parent) {
    const std::string_view rest = std::string_view(part).substr(part.find('_') + 1);
    const bool isDate = rest.size() == 4 && rest.find_first_not_of("0123456789") == std::string_view::npos;
    return parent == "dcim" || rest == "FUJI" || rest == "PANA" || (isDate && part.size() == 8);
}

bool isRegularisationFolder(const std::string& parent) {
    return parent == "reg" || parent.starts_with("reg_") || parent.starts_with("regulari");
}

// `children` counts the images under each subfolder, and the loose ones under "".
bool isLaidOutForKohya(const std::string& name, std::map<std::string, int64_t> children) {
    constexpr int64_t maxLooseImages = 2;
    const int64_t loose = children[""];
    children.erase("");
    int64_t numbered = 0;
    int64_t numberedImages = 0;
    bool namesAClass = false;
    for (const auto& [child, images] : children) {
        if (repeatsIn(child) && !isCameraFolder(child, name)) {
            ++numbered;
            numberedImages += images;
            namesAClass |= child.find(' ') != std::string::npos;
        }
    }
    const int64_t ordinary =
        std::ssize(children) - numbered + (loose > maxLooseImages || loose >= numberedImages ? 1 : 0);
    const auto isRegularisationChild = [](const auto& child) {
        return isRegularisationFolder(asciiLower(child.first));
    };
    return name == "img" || isRegularisationFolder(name) || std::ranges::any_of(children, isRegularisationChild) ||
           numbered + (namesAClass ? 1 : 0) > ordinary;
}

// The folders, each with a closing slash, whose numbered children are not kohya's.
std::set<std::string> findNonKohyaFolders(const ImageCandidates& found, const std::string& top) {
    std::map<std::string, int64_t> folders;
    for (const ImageCandidate& candidate : found.images)
        ++folders[concat(top, "/", folderOf(candidate.image.file.name))];
    std::map<std::string, std::map<std::string, int64_t>> children;
    for (const auto& [folder, images] : folders) {
        std::string parent;
        for (const std::string& part : split(folder, '/')) {
            children[parent][part] += images;
            parent += part + "/";
        }
    }
    std::set<std::string> nonKohya;
    for (const auto& [parent, inside] : children)
        if (!isLaidOutForKohya(asciiLower(fs::path(parent).parent_path().filename()), inside))
            nonKohya.insert(parent);
    return nonKohya;
}

// The first part is the folder that the user gave, which 0 repeats never exclude.
std::optional<KohyaFolder> nearestKohyaFolder(const std::string& folder, const std::set<std::string>& nonKohya) {
    const std::vector<std::string> parts = split(folder, '/');
    size_t start = folder.size() + 1;
    for (size_t index = parts.size(); index-- > 0;) {
        start -= parts[index].size() + 1;
        const std::optional<int64_t> repeats = repeatsIn(parts[index]);
        const std::string parent = index > 0 ? asciiLower(parts[index - 1]) : "";
        if (repeats && !isCameraFolder(parts[index], parent) && kindByName(parts[index]) != FileKind::Archive &&
            (index > 0 || *repeats > 0) && !nonKohya.contains(folder.substr(0, start))) {
            const bool isRegularisation = index > 1 && isRegularisationFolder(parent);
            return KohyaFolder{parts[index], *repeats,
                               std::string(trimmed(parts[index].substr(parts[index].find('_') + 1))), isRegularisation};
        }
    }
    return std::nullopt;
}

void addFolderNotes(const std::map<std::string, std::optional<KohyaFolder>>& folders, Findings& findings) {
    constexpr size_t maxNamed = 5;
    std::set<std::string> repeated;
    bool more = false;
    for (const auto& [path, folder] : folders) {
        if (folder && (folder->isRegularisation || folder->repeats == 0))
            findings.notes.push_back(concat(path, ", with ", counted(folder->images, "image"),
                                            folder->repeats == 0
                                                ? ", is not used, since its name gives 0 repeats."
                                                : ", gives regularisation images for prior preservation."));
        else if (folder && repeated.size() < maxNamed)
            repeated.insert(folder->name);
        else if (folder)
            more = true;
    }
    if (!repeated.empty())
        findings.notes.push_back(concat(
            "As in kohya, these folders' names give repeats, and a caption where there is none: ", join(repeated, ", "),
            more ? " and others." : ".", " Rename one that is not meant so."));
}

} // namespace

void applyKohyaFolders(ImageCandidates& found, const std::string& top, const PairingRules& rules) {
    if (!rules.kohyaFolders)
        return;
    const std::set<std::string> nonKohya = rules.isFormat1 ? std::set<std::string>() : findNonKohyaFolders(found, top);
    std::vector<std::string> ordinary;
    std::map<std::string, std::optional<KohyaFolder>> folders;
    std::vector<std::string> outsiders;
    for (auto& [image, sidecar] : found.images) {
        const auto [entry, isNew] = folders.try_emplace(concat(top, "/", folderOf(image.file.name)));
        std::optional<KohyaFolder>& folder = entry->second;
        if (isNew)
            folder = nearestKohyaFolder(entry->first, nonKohya);
        if (isNew && !folder && nearestKohyaFolder(entry->first, {}))
            ordinary.emplace_back(folderOf(image.file.path));
        if (folder) {
            ++folder->images;
            image.imageSettings = {
                .repeats = folder->repeats, .fallback = folder->caption, .isRegularisation = folder->isRegularisation};
            if (folder->caption.find('%') != std::string::npos && !isUtf8(folderOf(image.file.path))) {
                image.imageSettings.fallback.clear();
                if (!sidecar && image.text.empty())
                    image.captionError = concat("The name of its folder, ", folder->name, ", is not UTF-8. Rename it.");
            }
        } else {
            outsiders.push_back(image.file.path);
        }
    }
    const bool isMixed = outsiders.size() < found.images.size();
    std::erase_if(found.images, [](const ImageCandidate& each) { return each.image.imageSettings.repeats == 0; });
    addFolderNotes(folders, found.findings);
    found.findings.addNote("Among ordinary folders, a number gives no repeats unless that folder is given itself",
                           ordinary);
    if (isMixed)
        found.findings.addNote("Used once, though kohya would skip what is in no folder like `10_name`", outsiders);
}

} // namespace burnish
