#include "core/glob.h"
#include "core/text.h"
#include "data/sources/file_names.h"
#include "data/sources/listing.h"

#include <algorithm>
#include <array>
#include <map>

namespace burnish {
namespace {

enum class SkipReason : std::uint8_t { EvaluationSplit, TrainerOutput, ControlImage };
constexpr std::array skipReasonNames{"a test or validation split", "another trainer's output",
                                     "masks or control images"};

bool isTrainersOutput(const std::string& name) {
    static constexpr std::array globs{
        // ai-toolkit. A sample is <milliseconds>__<step>_<number>.
        "*/_controls/*", "*/_latent_cache/*", "*/_t_e_cache/*", "*/_clip_vision_cache/*",
        "*/samples/[0-9]*__[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]_[0-9]*",
        // kohya's scripts and musubi-tuner. A sample is <name>_<step>_<prompt>_<date and time>.
        "*/metadata_cache.json",
        "*/sample/*[0-9]_[0-9][0-9]_20[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]*",
        // OneTrainer.
        "*-training-sample-[0-9]*", "*/workspace-cache/*", "*/debug/dataloader/*",
        // SimpleTuner.
        "*/aspect_ratio_bucket_*.json", "*/validation_images/*", "*/benchmarks/base_model/*", "*/conditioning_data/*"};
    const std::string rooted = "/" + name;
    return std::ranges::any_of(globs, [&](const char* glob) { return matchesGlob(glob, rooted); });
}

std::vector<std::string> wordsIn(std::string_view part) {
    std::string letters = asciiLower(std::string(part));
    std::ranges::replace_if(letters, [](char letter) { return letter > ' ' && letter < 'a'; }, ' ');
    std::vector<std::string> words = split(letters, ' ');
    std::erase(words, "");
    return words;
}

bool isShard(std::string_view name) {
    const FileKind kind = kindByName(name);
    return kind == FileKind::Archive || kind == FileKind::Parquet;
}

// Hugging Face's words for splits, in the names of folders and shards: `val2017` goes with `train2017`.
class EvaluationSplits {
public:
    explicit EvaluationSplits(const std::vector<DataFile>& files) {
        for (const DataFile& file : files)
            for (const std::string& key : siblingKeys(file.name, {"train", "training"}))
                m_trained.insert(key);
    }

    bool excludes(const std::string& name) const {
        return !m_trained.empty() &&
               std::ranges::any_of(
                   siblingKeys(name, {"dev", "eval", "evaluation", "test", "testing", "val", "valid", "validation"}),
                   [&](const std::string& key) { return m_trained.contains(key); });
    }

private:
    // For each path part that names one of `splits`: its path without that word, which its siblings share.
    static std::vector<std::string> siblingKeys(const std::string& name,
                                                std::initializer_list<std::string_view> splits) {
        std::vector<std::string> keys;
        std::string above;
        for (const std::string& part : split(isShard(name) ? name : folderOf(name), '/')) {
            std::vector<std::string> words = wordsIn(part.substr(0, part.find("-of-"))); // A hash may follow.
            if (std::erase_if(words, [&](const std::string& word) { return std::ranges::count(splits, word) > 0; }) > 0)
                keys.push_back(above + join(words, " "));
            above += part + "/";
        }
        return keys;
    }

    std::set<std::string> m_trained;
};

bool startsWithDigit(std::string_view part) {
    return part.find_first_of("0123456789") == 0;
}

bool isNamedAsControls(std::string_view part) {
    static const std::set<std::string> names{"canny", "conditioning", "control", "controls", "depth", "mask", "masks"};
    return !startsWithDigit(part) &&
           std::ranges::any_of(wordsIn(part), [](const std::string& word) { return names.contains(word); });
}

bool isNamedAsSubjects(std::string_view part) {
    return isNamedAsImages(part) || startsWithDigit(part) || part == "train" || part == "target";
}

// `masks` may hold photos of masks, so most of a control folder's images must have a counterpart of the same name.
std::set<std::string, std::less<>> findControlFolders(const std::vector<DataFile>& files) {
    std::set<std::string> subjects;
    std::map<std::string_view, std::vector<std::string>> controls;
    for (const DataFile& file : files) {
        if (kindByName(file.name) != FileKind::Image)
            continue;
        const std::string_view stem = withoutExtension(file.name);
        if (const std::string_view folder = findFolder(stem, isNamedAsControls); !folder.empty())
            controls[{stem.begin(), folder.end()}].push_back(withoutFolder(stem, folder));
        else
            subjects.insert({std::string(stem), withoutFolder(stem, findFolder(stem, isNamedAsSubjects))});
    }
    const auto hasCounterpart = [&](const std::string& stem) { // musubi-tuner numbers several: a_0, a_1.
        return subjects.contains(stem) || subjects.contains(stem.substr(0, stem.find_last_of("_-.")));
    };
    std::set<std::string, std::less<>> folders;
    for (const auto& [folder, stems] : controls)
        if (2 * std::ranges::count_if(stems, hasCounterpart) > std::ssize(stems))
            folders.emplace(folder);
    return folders;
}

// `a_mask.png` or `a.depth.png` beside `a.png`, unless it has a caption file.
std::set<std::string> findControlImages(const std::vector<DataFile>& files) {
    std::set<std::string_view> images;
    std::set<std::string_view> others;
    for (const DataFile& file : files)
        (kindByName(file.name) == FileKind::Image ? images : others).insert(withoutExtension(file.name));
    std::set<std::string> controls;
    for (const DataFile& file : files) {
        const std::string_view stem = withoutExtension(file.name);
        if (const size_t mark = stem.find_last_of("_-./");
            mark != std::string_view::npos && stem[mark] != '/' && images.contains(stem.substr(0, mark)) &&
            !others.contains(stem) && isNamedAsControls(stem.substr(mark + 1)))
            controls.insert(file.name);
    }
    return controls;
}

} // namespace

std::set<std::string> dropNonTrainingFiles(Listing& listing) {
    const EvaluationSplits splits(listing.files);
    const auto controlFolders = findControlFolders(listing.files);
    const std::set<std::string> controlImages = findControlImages(listing.files);
    const auto reasonFor = [&](const std::string& name) -> std::optional<SkipReason> {
        if (isTrainersOutput(name))
            return SkipReason::TrainerOutput;
        if (splits.excludes(name))
            return SkipReason::EvaluationSplit;
        const std::string_view whole = name;
        const bool isControl =
            !controlFolders.empty() &&
            controlFolders.contains(std::string_view(whole.begin(), findFolder(whole, isNamedAsControls).end()));
        return isControl || controlImages.contains(name) ? std::optional(SkipReason::ControlImage) : std::nullopt;
    };
    std::map<SkipReason, std::vector<std::string>> skipped;
    std::set<std::string> names;
    listing.findings.otherFiles += static_cast<int64_t>(std::erase_if(listing.files, [&](const DataFile& file) {
        const std::optional<SkipReason> reason = reasonFor(file.name);
        if (reason && (kindByName(file.name) == FileKind::Image || isShard(file.name))) {
            skipped[*reason].push_back(file.path);
            names.insert(file.name);
        }
        return reason.has_value();
    }));
    for (const auto& [reason, paths] : skipped)
        listing.findings.addNote(
            concat("Skipped, as ", skipReasonNames.at(static_cast<size_t>(reason)), ", unless given by themselves"),
            paths);
    return names;
}

} // namespace burnish
