#include "data/sources/reference_pairing.h"

#include "core/text.h"
#include "data/sources/file_names.h"

#include <array>
#include <charconv>
#include <ranges>
#include <set>
#include <unordered_map>

namespace burnish {
namespace {

// One way in which a reference's name may differ from its target's, besides its case and its extension.
struct NamingRule {
    bool skipsFolders = false;  // bold/a.png goes with a.png.
    bool skipsRoleWord = false; // a_after.png goes with a_before.png.
    bool isNumbered = false;    // a.png goes with a_0.png and a_1.png, as in musubi-tuner.
};

constexpr std::string_view nameSeparators = "_-. ";

std::string_view withoutRoleWord(std::string_view stem) {
    static constexpr std::array<std::string_view, 20> words{
        "after",    "before", "canny", "control",   "depth",  "edit",   "edited", "end",   "input",  "orig",
        "original", "output", "ref",   "reference", "result", "source", "src",    "start", "target", "tgt"};
    const auto isRole = [](std::string_view word) { return std::ranges::count(words, word) > 0; };
    if (const size_t mark = stem.find_last_of(nameSeparators); isRole(stem.substr(mark + 1)))
        return stem.substr(0, mark == std::string_view::npos ? 0 : mark);
    const size_t end = std::min(stem.find_first_of("_-. 0123456789"), stem.size());
    return isRole(stem.substr(0, end)) ? stem.substr(std::min(stem.find_first_not_of(nameSeparators, end), stem.size()))
                                       : stem;
}

// What a target's name and its references' must share.
std::string pairingKeyOf(std::string_view stem, NamingRule rule) {
    const std::string folded = caseFolded(stem);
    return concat(rule.skipsFolders ? "" : folderOf(folded),
                  rule.skipsRoleWord ? withoutRoleWord(lastPartOf(folded)) : lastPartOf(folded));
}

// "a_12" is "a" and 12.
std::optional<std::pair<std::string_view, uint32_t>> splitNumber(std::string_view stem) {
    const size_t mark = stem.find_last_of("_-");
    if (mark == std::string_view::npos)
        return std::nullopt;
    uint32_t number = 0;
    const char* end = std::to_address(stem.end());
    const auto [reached, error] = std::from_chars(std::to_address(stem.begin() + mark + 1), end, number);
    return error == std::errc() && reached == end ? std::optional(std::pair(stem.substr(0, mark), number))
                                                  : std::nullopt;
}

// So that cats/1.png never takes dogs/1.png, one's subfolders must be the end of the other's.
bool foldersAgree(const DataFile& one, const DataFile& other) {
    const std::string a = "/" + caseFolded(folderOf(one.name));
    const std::string b = "/" + caseFolded(folderOf(other.name));
    return a.ends_with(b) || b.ends_with(a);
}

// What a folder of references has for one target.
struct ReferenceMatch {
    std::vector<DataFile> files;
    std::string ambiguity; // Two files that both fit, as in "a.png and a.jpg".

    bool isSettled() const { return !files.empty() || !ambiguity.empty(); }
};

// Pairs one folder. The rules run from strict to loose, each on the files that are left, so none takes another
// target's reference.
class ReferenceFolder {
public:
    ReferenceFolder(std::vector<DataFile> files, const std::vector<const DatasetImage*>& targets)
        : m_files(std::move(files)), m_isTaken(m_files.size()) {
        for (const bool skipsFolders : {false, true})
            for (const bool skipsRoleWord : {false, true})
                for (const bool isNumbered : {false, true})
                    apply({skipsFolders, skipsRoleWord, isNumbered}, targets);
    }

    const ReferenceMatch& matchOf(const DatasetImage& target) const { return m_matches.at(&target); }
    bool hasPair() const { return std::ranges::count(m_isTaken, true) > 0; }

    std::vector<DataFile> leftOver() const {
        std::vector<DataFile> files;
        for (size_t index = 0; index < m_files.size(); ++index)
            if (!m_isTaken[index])
                files.push_back(m_files[index]);
        return files;
    }

private:
    using ByNumber = std::map<uint32_t, std::vector<size_t>>; // Indexes into m_files.

    void apply(NamingRule rule, const std::vector<const DatasetImage*>& targets) {
        std::unordered_map<std::string, ByNumber> free;
        for (size_t index = 0; index < m_files.size(); ++index) {
            const std::string_view stem = withoutExtension(m_files[index].name);
            if (const auto parts = rule.isNumbered ? splitNumber(stem) : std::pair(stem, 0U);
                parts && !m_isTaken[index])
                free[pairingKeyOf(parts->first, rule)][parts->second].push_back(index);
        }
        for (const DatasetImage* target : targets) {
            if (ReferenceMatch& match = m_matches[target]; !match.isSettled())
                if (const auto found = free.find(pairingKeyOf(withoutExtension(target->file.name), rule));
                    found != free.end())
                    match = take(found->second, target->file);
        }
    }

    ReferenceMatch take(const ByNumber& candidates, const DataFile& target) {
        const auto hasOtherExtension = [&](size_t index) {
            return extensionOf(m_files[index].name) != extensionOf(target.name);
        };
        ReferenceMatch match;
        for (std::vector<size_t> fitting : candidates | std::views::values) {
            std::erase_if(fitting, [&](size_t index) { return !foldersAgree(m_files[index], target); });
            if (!std::ranges::all_of(fitting, hasOtherExtension))
                std::erase_if(fitting, hasOtherExtension);
            for (const size_t index : fitting) {
                m_isTaken[index] = true;
                match.files.push_back(m_files[index]);
            }
            if (fitting.size() > 1)
                match.ambiguity = concat(m_files[fitting[0]].path, " and ", m_files[fitting[1]].path);
        }
        return match;
    }

    std::vector<DataFile> m_files;
    std::vector<bool> m_isTaken;
    std::unordered_map<const DatasetImage*, ReferenceMatch> m_matches;
};

// Without the targets, the masks and the other references that may lie inside it.
std::vector<DataFile> listReferences(const fs::path& root, const DataSource& source, const Poll& poll,
                                     Findings& findings) {
    if (!isFolder(root))
        throw badInput(concat("There is no folder of references at ", root, "."), "Check the path in `references`.")
            .about({"data"});
    std::vector<fs::path> others = source.references;
    others.insert(others.end(), {source.path, source.maskFolder});
    std::erase_if(others, [&](const fs::path& other) { return other.empty() || isInside(root, other); });

    Listing listing = listFolder(root, source.subfolders ? Depth::Any : Depth::Top, poll);
    std::erase_if(listing.files, [&](const DataFile& file) {
        return kindByName(file.name) != FileKind::Image ||
               std::ranges::any_of(others, [&](const fs::path& other) { return isInside(file.path, other); });
    });
    std::ranges::sort(listing.files, {}, &DataFile::name);
    findings.add(listing.findings);
    return std::move(listing.files);
}

// Those of a kohya `reg` folder are no pairs.
std::span<const fs::path> referenceFoldersOf(const DatasetImage& image, const std::vector<DataSource>& sources) {
    const DataSource& source = sources[image.source];
    return image.imageSettings.isRegularisation == source.prior ? std::span(source.references)
                                                                : std::span<const fs::path>();
}

// Returns why it cannot be trained, or nothing.
std::string addReferences(DatasetImage& image, const fs::path& folder, const ReferenceMatch& match) {
    if (!match.ambiguity.empty())
        return concat(image.file.path, " is not trained, since both ", match.ambiguity,
                      " could be its reference. Rename or remove one.");
    if (match.files.empty())
        return concat(image.file.path, " is not trained, since it has no reference in ", folder,
                      ". Put an image of the same name there.");
    for (const DataFile& file : match.files)
        image.references.push_back({.file = file});
    return "";
}

// Most of a source's images, if their paths differ only in words such as `before` and `after`.
std::vector<std::string> unusedPairsAmong(const std::vector<ImageCandidate>& images,
                                          const std::vector<DataSource>& sources) {
    std::map<std::string, std::set<std::string>> namesByKey;
    for (const auto& [image, sidecar] : images) {
        if (!sources[image.source].references.empty())
            continue;
        const std::string name = caseFolded(withoutExtension(image.file.name));
        std::string key;
        for (const std::string& part : split(name, '/'))
            key += concat(withoutRoleWord(part), "/");
        namesByKey[key].insert(name);
    }
    std::vector<std::string> paired;
    for (const std::set<std::string>& names : namesByKey | std::views::values)
        if (names.size() > 1)
            paired.insert(paired.end(), names.begin(), names.end());
    return 2 * paired.size() > images.size() ? paired : std::vector<std::string>();
}

} // namespace

void pairReferences(const std::vector<DataSource>& sources, ImageCandidates& found, const Poll& poll) {
    found.findings.addNote("These look like pairs, but each is trained by itself. To teach an edit, put the sources in "
                           "a folder of their own, and give it as `references`",
                           unusedPairsAmong(found.images, sources));
    std::map<fs::path, std::vector<const DatasetImage*>> targetsByFolder;
    for (const auto& [image, sidecar] : found.images)
        for (const fs::path& folder : referenceFoldersOf(image, sources))
            targetsByFolder[folder].push_back(&image);

    std::map<fs::path, ReferenceFolder> folders;
    for (const auto& [folder, targets] : targetsByFolder) {
        const DatasetImage& first = *targets.front();
        if (!folders.try_emplace(folder, listReferences(folder, sources[first.source], poll, found.findings), targets)
                 .first->second.hasPair())
            throw badInput(concat("No image in ", folder, " is named as one of ", sources[first.source].path, " is."),
                           concat("Name each reference as its target, such as ", first.file.name,
                                  ", with any extension. Or check the path in `references`."))
                .about({"data"});
    }

    const auto report = [&](const DataFile& file, bool isReference, const std::string& message) {
        found.findings.problems.push_back({file.name, message});
        found.findings.unpaired.push_back({file, isReference});
    };
    for (auto& [image, sidecar] : found.images) {
        for (const fs::path& folder : referenceFoldersOf(image, sources)) {
            if (const std::string problem = addReferences(image, folder, folders.at(folder).matchOf(image));
                !problem.empty()) {
                image.references.clear();
                report(image.file, false, problem);
                break;
            }
        }
    }
    std::erase_if(found.images, [&](const ImageCandidate& each) {
        return each.image.references.empty() && !referenceFoldersOf(each.image, sources).empty();
    });
    for (const ReferenceFolder& folder : folders | std::views::values)
        for (const DataFile& file : folder.leftOver())
            report(file, true, file.path + " is not used, since it is the reference of no image. Check its name.");
}

} // namespace burnish
