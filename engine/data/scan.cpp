#include "data/scan.h"

#include "core/error.h"
#include "core/parallel.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "core/text_file.h"
#include "data/checked_images.h"
#include "data/image_file.h"
#include "data/images/format.h"
#include "data/masks.h"
#include "data/sources/candidates.h"
#include "data/sources/caption_table.h"
#include "data/sources/names.h"

#include <utility>

namespace burnish {
namespace {

constexpr double secondsBetweenSaves = 20;

struct Verdict {
    std::string problem; // Empty if the image is good.
    bool overridesTable = false;
    std::optional<CheckedMask> mask;
    bool isOfCaption = false;
};

// What a run of format 1 made of a file in a legacy encoding is in its data.json. The ASCII shows whether that holds.
std::string readSidecar(const DataFile& file, DatasetImage& image, const DataSource& source) {
    try {
        return extensionOf(file.name) == ".json" ? readJsonCaption(file, source.captionColumn)
                                                 : tidyCaption(file.readText(maxCaptionBytes));
    } catch (const NotText& error) {
        if (!image.isFormat1)
            throw;
        image.captionFault = error.withRemedy();
        return extensionOf(file.name) == ".json" ? "" : visibleAsciiOf(file.read(maxCaptionBytes));
    }
}

// Returns whether a caption file has replaced what a table says.
bool readCaption(Candidate& candidate, const DataSource& source) {
    std::string& text = candidate.image.text;
    if (candidate.hasTextSidecar()) {
        const std::string listed = std::exchange(text, readSidecar(*candidate.sidecar, candidate.image, source));
        return !listed.empty() && listed != text;
    }
    if (candidate.sidecar && text.empty())
        text = readSidecar(*candidate.sidecar, candidate.image, source);
    if (text.find('\n') != std::string::npos) // Several rows, or a list.
        candidate.image.treatment.syntax.lines = CaptionLines::Alternatives;
    if (text.find('\0') != std::string::npos && !candidate.image.isFormat1) // JSON can spell one.
        throw badInput("It holds a NUL.", "Take that out.");
    if (text.size() > maxCaptionBytes)
        throw badInput(concat("It is over the limit of ", formatBytes(maxCaptionBytes), "."), "Shorten it.");
    return false;
}

// Returns the image as the model gets it, if there are buckets.
Image examine(DatasetImage& image, const Buckets* buckets) {
    ImageFile file = readCropped(image.file, [&](Size size) {
        return buckets != nullptr ? cropToCover(size, buckets->of(size)) : Crop{.kept = size, .scaled = lookSize};
    });
    const Size size = file.image.size;
    image.facts = {file.hash, file.size, lookOf(applyCrop(file.image, size, {.kept = size, .scaled = lookSize}))};
    return std::move(file.image);
}

Verdict check(Candidate& candidate, const DataSource& source, const CheckedImages& checked,
              const ScanOptions& options) {
    DatasetImage& image = candidate.image;
    Verdict verdict;
    Image prepared;
    try {
        if (const ImageFacts* facts = checked.find(image.file); facts != nullptr && !options.onPrepared)
            image.facts = *facts;
        else
            prepared = examine(image, options.buckets);
        verdict.mask = checkMask(image, checked);
    } catch (const Error& error) {
        return {error.withRemedy()};
    }
    try {
        verdict.overridesTable = readCaption(candidate, source);
    } catch (const Error& error) {
        return {.problem = concat(image.file.path, " has a caption that cannot be used: ", error.withRemedy()),
                .isOfCaption = !image.leftOut && !image.isFormat1};
    }
    if (options.onPrepared && !image.leftOut)
        options.onPrepared(image, prepared);
    return verdict;
}

void noteReadings(Dataset& dataset) {
    std::vector<std::string> drawn;
    std::vector<std::string> joined;
    std::vector<std::string> misnamed;
    for (const DatasetImage& image : dataset.images) {
        if (image.treatment.syntax.lines == CaptionLines::Auto && image.text.find('\n') != std::string::npos)
            (image.alternatives().size() > 1 ? drawn : joined).push_back(image.file.path);
        if (!isUtf8(image.file.path))
            misnamed.push_back(image.file.name);
    }
    dataset.findings.noteSome("Unless `caption_lines` is `joined`, each step draws just one of a caption's lines",
                              drawn);
    dataset.findings.noteSome("Unless `caption_lines` is `alternatives`, a file's lines are one caption", joined);
    dataset.findings.noteSome("Shown with %XX until they are renamed, since their names are not UTF-8", misnamed);
}

Error noImages(const std::vector<DataSource>& sources, const Findings& findings) {
    std::string cause = findings.notes.empty() ? "" : " " + findings.notes.front();
    if (!findings.problems.empty())
        cause = concat(" ", findings.problems.front().message,
                       findings.problems.size() > 1
                           ? concat(" That is one of ", counted(std::ssize(findings.problems), "problem"), ".")
                           : "");
    return badInput(concat("There is no usable image in ", sources.front().path,
                           sources.size() > 1 ? " or the other paths." : ".", cause),
                    concat("Burnish looked for ", imageFormatNames,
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
    Candidates found = findCandidates(sources, *dataset.cache, [&] { report(0, 0); }, options.format1);
    dataset.findings = std::move(found.findings);
    dataset.images.reserve(found.images.size());

    std::string subject;
    for (const DataSource& source : sources)
        subject += concat(source.path, "\n");
    CheckedImages checked(*dataset.cache, subject);
    Stopwatch sinceSave;
    std::vector<std::string> overriding;
    const auto take = [&](size_t index, const Verdict& verdict) {
        report(index, found.images.size());
        Candidate candidate = std::move(found.images[index]);
        if (!verdict.problem.empty()) {
            dataset.findings.problems.push_back({candidate.image.file.name, verdict.problem, verdict.isOfCaption});
            return;
        }
        if (verdict.mask)
            checked.add(verdict.mask->file, verdict.mask->facts);
        if (verdict.overridesTable)
            overriding.push_back(candidate.sidecar->path);
        if (!options.onPrepared) // Its look would be that of the crop.
            checked.add(candidate.image.file, candidate.image.facts);
        dataset.images.push_back(std::move(candidate.image));
        if (options.onImage)
            options.onImage(dataset.images.back());
        if (sinceSave.seconds() > secondsBetweenSaves) {
            checked.save(false);
            sinceSave = {};
        }
    };
    try {
        mapInOrder(
            found.images.size(),
            [&](size_t index) {
                Candidate& candidate = found.images[index];
                return check(candidate, sources[candidate.image.source], checked, options);
            },
            take);
    } catch (...) {
        checked.save(false);
        throw;
    }
    checked.save(true);

    dataset.findings.noteSome("A caption file goes before a table that says otherwise", overriding);
    noteReadings(dataset);
    accountForMasks(dataset, sources);
    if (dataset.images.empty() && !sources.empty())
        throw noImages(sources, dataset.findings);
    return dataset;
}

} // namespace burnish
