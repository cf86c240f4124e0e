#include "data/scan.h"

#include "core/error.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/checked_pictures.h"
#include "data/picture_file.h"
#include "data/pictures/format.h"
#include "data/sources/caption_table.h"
#include "data/sources/names.h"
#include "data/sources/source_reader.h"

#include <chrono>
#include <unordered_set>
#include <utility>

namespace burnish {
namespace {

constexpr std::chrono::seconds saveInterval(20);

void markLeftOut(const DataSource& source, Candidates& found) {
    std::map<std::string, bool> matched;
    for (const std::string& name : source.leaveOut)
        matched[name] = false;
    for (auto& [picture, sidecar] : found.pictures)
        if (const auto entry = matched.find(picture.file.name); entry != matched.end())
            entry->second = picture.leftOut = true;
    for (const auto& [name, isMatched] : matched)
        if (!isMatched)
            found.findings.notes.push_back(
                concat("`leave_out` names ", name, ", but ", source.path, " has no such picture."));
}

// A folder and a file in it may be dropped together. Given twice with other settings, a picture is meant twice.
void dropRepeated(const DataSource& source, Candidates& found, std::unordered_set<std::string>& earlier) {
    const std::string settings =
        concat(source.repeats, source.flip, source.randomCrop, "\n", source.trigger, "\n", source.caption, "\n");
    std::erase_if(found.pictures,
                  [&](const Candidate& each) { return earlier.contains(settings + each.picture.file.path); });
    for (const Candidate& each : found.pictures)
        earlier.insert(settings + each.picture.file.path);
}

// Whoever selects all of a folder's files drops its captions and litter too, which the pictures find for themselves.
bool isCompanion(const DataSource& source, const std::set<fs::path>& foldersOfLoosePictures) {
    const std::string name = source.path.filename();
    const FileKind kind = kindByName(name);
    return foldersOfLoosePictures.contains(source.path.parent_path()) && isFile(source.path) &&
           (kind == FileKind::Caption || extensionOf(name) == ".json" || isLitter(name));
}

Candidates findCandidates(const std::vector<DataSource>& sources, Cache& cache, const CheckIn& checkIn) {
    std::set<fs::path> foldersOfLoosePictures;
    for (const DataSource& source : sources)
        if (kindByName(source.path.filename().string()) == FileKind::Picture)
            foldersOfLoosePictures.insert(source.path.parent_path());

    SourceReader reader(cache, checkIn);
    std::unordered_set<std::string> earlier;
    Candidates all;
    for (size_t index = 0; index < sources.size(); ++index) {
        const DataSource& source = sources[index];
        if (isCompanion(source, foldersOfLoosePictures))
            continue;
        Candidates found = reader.read(source);
        if (sources.size() > 1 && found.pictures.empty() && found.findings.problems.empty())
            found.findings.problems.push_back({nameAsUtf8(source.path.filename()),
                                               concat("There is no picture in ", source.path, ". Check the path.")});
        markLeftOut(source, found);
        if (sources.size() > 1)
            dropRepeated(source, found, earlier);
        for (Candidate& candidate : found.pictures)
            candidate.picture.source = index;
        std::ranges::move(found.pictures, std::back_inserter(all.pictures));
        all.findings.add(found.findings);
    }
    return all;
}

struct Verdict {
    std::string problem; // Empty if the picture is good.
    bool overridesTable = false;
};

// Returns whether a caption file has replaced what a table says.
bool readCaption(Candidate& candidate, const DataSource& source) {
    std::string& text = candidate.picture.text;
    const bool isJson = candidate.sidecar && extensionOf(candidate.sidecar->name) == ".json";
    if (candidate.sidecar && !isJson) {
        const std::string listed = std::exchange(text, tidyCaption(candidate.sidecar->readText(maxCaptionBytes)));
        return !listed.empty() && listed != text;
    }
    if (isJson && text.empty())
        text = readJsonCaption(*candidate.sidecar, source.captionColumn);
    if (text.size() > maxCaptionBytes)
        throw badInput(concat("The caption of ", candidate.picture.file.path, " is over the limit of ",
                              formatBytes(maxCaptionBytes), "."),
                       "Shorten it.");
    return false;
}

// Returns the picture as the model gets it, if there are buckets.
Picture examine(DatasetPicture& picture, const Buckets* buckets) {
    PictureFile file = readCropped(picture.file, [&](Size size) {
        return buckets != nullptr ? cropToCover(size, buckets->of(size)) : Crop{.kept = size, .scaled = lookSize};
    });
    const Size size = file.picture.size;
    picture.facts = {file.hash, file.size, lookOf(applyCrop(file.picture, size, {.kept = size, .scaled = lookSize}))};
    return std::move(file.picture);
}

Verdict check(Candidate& candidate, const DataSource& source, const CheckedPictures& checked,
              const ScanOptions& options) {
    DatasetPicture& picture = candidate.picture;
    Verdict verdict;
    Picture prepared;
    try {
        if (const PictureFacts* facts = checked.find(picture.file); facts != nullptr && !options.onPrepared)
            picture.facts = *facts;
        else
            prepared = examine(picture, options.buckets);
        verdict.overridesTable = readCaption(candidate, source);
    } catch (const Error& error) {
        const bool namesIt = error.problem().find(picture.file.path) != std::string::npos;
        return {concat(namesIt ? "" : picture.file.path + " has a caption that cannot be used: ", error.withRemedy())};
    }
    if (options.onPrepared && !picture.leftOut)
        options.onPrepared(picture, prepared);
    return verdict;
}

Error noPictures(const std::vector<DataSource>& sources, const Findings& findings) {
    std::string cause = findings.notes.empty() ? "" : " " + findings.notes.front();
    if (!findings.problems.empty())
        cause = concat(" ", findings.problems.front().message,
                       findings.problems.size() > 1
                           ? concat(" That is one of ", counted(std::ssize(findings.problems), "problem"), ".")
                           : "");
    return badInput(concat("There is no usable picture in ", sources.front().path,
                           sources.size() > 1 ? " or the other paths." : ".", cause),
                    concat("Burnish looked for ", pictureFormatNames,
                           " files: in folders at any depth but hidden ones, in zip and tar archives, and where a "
                           "table or a kohya config names them."));
}

} // namespace

Dataset scanDataset(const std::vector<DataSource>& sources, const ScanOptions& options) {
    const auto report = [&](size_t done, size_t total) {
        if (options.onProgress)
            options.onProgress(static_cast<int64_t>(done), static_cast<int64_t>(total));
    };
    Dataset dataset{.cache = std::make_shared<Cache>()};
    Candidates found = findCandidates(sources, *dataset.cache, [&] { report(0, 0); });
    dataset.findings = std::move(found.findings);
    dataset.pictures.reserve(found.pictures.size());

    std::string subject;
    for (const DataSource& source : sources)
        subject += concat(source.path, "\n");
    CheckedPictures checked(*dataset.cache, subject, options.known);
    auto savedAt = std::chrono::steady_clock::now();
    std::vector<std::string> overriding;
    const auto take = [&](size_t index, const Verdict& verdict) {
        report(index, found.pictures.size());
        Candidate candidate = std::move(found.pictures[index]);
        if (!verdict.problem.empty()) {
            dataset.findings.problems.push_back({candidate.picture.file.name, verdict.problem});
            return;
        }
        if (verdict.overridesTable)
            overriding.push_back(candidate.sidecar->path);
        if (!options.onPrepared) // Its look would be that of the crop.
            checked.add(candidate.picture.file, candidate.picture.facts);
        dataset.pictures.push_back(std::move(candidate.picture));
        if (options.onPicture)
            options.onPicture(dataset.pictures.back());
        if (std::chrono::steady_clock::now() > savedAt + saveInterval) {
            checked.save(false);
            savedAt = std::chrono::steady_clock::now();
        }
    };
    try {
        mapInOrder(
            found.pictures.size(),
            [&](size_t index) {
                Candidate& candidate = found.pictures[index];
                return check(candidate, sources[candidate.picture.source], checked, options);
            },
            take);
    } catch (...) {
        checked.save(false);
        throw;
    }
    checked.save(true);

    if (!overriding.empty())
        dataset.findings.notes.push_back(concat("A caption file goes before a table. The two differ for ",
                                                counted(std::ssize(overriding), "picture"), ", as in ",
                                                overriding.front(), "."));
    if (dataset.pictures.empty() && !sources.empty())
        throw noPictures(sources, dataset.findings);
    return dataset;
}

} // namespace burnish
