#include "data/scan.h"

#include "core/error.h"
#include "core/parallel.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "core/text_file.h"
#include "data/image_file.h"
#include "data/image_info_cache.h"
#include "data/images/format.h"
#include "data/masks.h"
#include "data/sources/caption_table.h"
#include "data/sources/file_names.h"
#include "data/sources/image_discovery.h"
#include "data/sources/reference_pairing.h"

#include <utility>

namespace burnish {
namespace {

constexpr double secondsBetweenSaves = 20;

struct CheckResult {
    std::string problem; // Empty if the image is good.
    bool overridesTable = false;
    std::optional<CheckedMask> mask;
    bool isCaptionError = false;
};

// A run of format 1 has its decoding of a legacy encoding in data.json. The ASCII part shows whether the file changed.
std::string readSidecar(const DataFile& file, DatasetImage& image, const DataSource& source) {
    try {
        return isJsonName(file.name) ? readJsonCaption(file, source.captionColumn)
                                     : tidyCaption(file.readText(maxCaptionBytes));
    } catch (const NotText& error) {
        if (!image.isFormat1)
            throw;
        image.captionError = error.withRemedy();
        return isJsonName(file.name) ? "" : printableAscii(file.read(maxCaptionBytes));
    }
}

// Returns whether a caption file overrides a table's caption.
bool readCaption(ImageCandidate& candidate, const DataSource& source) {
    std::string& text = candidate.image.text;
    if (candidate.hasTextSidecar()) {
        const std::string listed = std::exchange(text, readSidecar(*candidate.sidecar, candidate.image, source));
        return !listed.empty() && listed != text;
    }
    if (candidate.sidecar && text.empty())
        text = readSidecar(*candidate.sidecar, candidate.image, source);
    if (text.find('\n') != std::string::npos) // Several rows, or a list.
        candidate.image.imageSettings.syntax.lines = CaptionLines::Alternatives;
    if (text.find('\0') != std::string::npos && !candidate.image.isFormat1) // JSON can escape one.
        throw badInput("It holds a NUL.", "Take that out.");
    if (text.size() > maxCaptionBytes)
        throw badInput(concat("It is over the limit of ", formatBytes(maxCaptionBytes), "."), "Shorten it.");
    return false;
}

// Returns the image cropped and resized to its bucket, if there are buckets.
Image decodeAndHash(DatasetImage& image, const Buckets* buckets) {
    ImageFile file = readCropped(image.file, [&](Size size) {
        return buckets != nullptr ? cropToCover(size, buckets->of(size))
                                  : Crop{.kept = size, .scaled = perceptualHashSize};
    });
    const Size size = file.image.size;
    image.info = {file.hash, file.size,
                  computePerceptualHash(applyCrop(file.image, size, {.kept = size, .scaled = perceptualHashSize}))};
    return std::move(file.image);
}

void checkReferences(DatasetImage& image, const ImageInfoCache& infoCache) {
    try {
        for (DatasetImage& reference : image.references) {
            if (const ImageInfo* info = infoCache.find(reference.file))
                reference.info = *info;
            else
                decodeAndHash(reference, nullptr);
        }
    } catch (const Error& error) {
        throw badInput(
            concat(image.file.path, " is not trained, since its reference cannot be used. ", error.problem()),
            error.remedy());
    }
}

CheckResult checkCandidate(ImageCandidate& candidate, const DataSource& source, const ImageInfoCache& infoCache,
                           const ScanOptions& options) {
    DatasetImage& image = candidate.image;
    CheckResult result;
    Image prepared;
    try {
        if (const ImageInfo* info = infoCache.find(image.file); info != nullptr && !options.onPrepared)
            image.info = *info;
        else
            prepared = decodeAndHash(image, options.buckets);
        result.mask = checkMask(image, infoCache);
        checkReferences(image, infoCache);
    } catch (const Error& error) {
        return {error.withRemedy()};
    }
    try {
        result.overridesTable = readCaption(candidate, source);
    } catch (const Error& error) {
        return {.problem = concat(image.file.path, " has a caption that cannot be used: ", error.withRemedy()),
                .isCaptionError = !image.leftOut && !image.isFormat1};
    }
    if (options.onPrepared && !image.leftOut)
        options.onPrepared(image, prepared);
    return result;
}

void addCaptionNotes(Dataset& dataset) {
    std::vector<std::string> sampled;
    std::vector<std::string> joined;
    std::vector<std::string> misnamed;
    for (const DatasetImage& image : dataset.images) {
        if (image.imageSettings.syntax.lines == CaptionLines::Auto && image.text.find('\n') != std::string::npos)
            (image.alternatives().size() > 1 ? sampled : joined).push_back(image.file.path);
        if (!isUtf8(image.file.path))
            misnamed.push_back(image.file.name);
    }
    dataset.findings.addNote("Unless `caption_lines` is `joined`, each step picks just one of a caption's lines",
                             sampled);
    dataset.findings.addNote("Unless `caption_lines` is `alternatives`, a file's lines are one caption", joined);
    dataset.findings.addNote("Shown with %XX until they are renamed, since their names are not UTF-8", misnamed);
}

void addReferenceNotes(Dataset& dataset) {
    std::vector<std::string> unedited;
    for (const DatasetImage& image : dataset.images)
        if (image.references.size() == 1 && image.references.front().info.hash == image.info.hash)
            unedited.push_back(image.file.path);
    dataset.findings.addNote("The same as its reference, so it teaches the model to change nothing", unedited);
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
                           " files: in folders at any depth but hidden ones, in zip, tar and Parquet files, and "
                           "where a table or a kohya config names them."));
}

} // namespace

Dataset scanDataset(const std::vector<DataSource>& sources, const ScanOptions& options) {
    const auto reportProgress = [&](size_t done, size_t total) {
        if (options.onProgress)
            options.onProgress(static_cast<int64_t>(done), static_cast<int64_t>(total));
    };
    Dataset dataset{.cache = std::make_shared<Cache>()};
    ImageCandidates found =
        findCandidates(sources, *dataset.cache, [&] { reportProgress(0, 0); }, options.format1Dataset);
    pairReferences(sources, found, [&] { reportProgress(0, 0); });
    dataset.findings = std::move(found.findings);
    dataset.images.reserve(found.images.size());

    std::string datasetName;
    for (const DataSource& source : sources)
        datasetName += concat(source.path, "\n");
    ImageInfoCache infoCache(*dataset.cache, datasetName);
    Stopwatch sinceSave;
    std::vector<std::string> overriding;
    const auto collect = [&](size_t index, const CheckResult& result) {
        reportProgress(index, found.images.size());
        ImageCandidate candidate = std::move(found.images[index]);
        if (!result.problem.empty()) {
            dataset.findings.problems.push_back({candidate.image.file.name, result.problem, result.isCaptionError});
            return;
        }
        if (result.mask)
            infoCache.add(result.mask->file, result.mask->info);
        for (const DatasetImage& reference : candidate.image.references)
            infoCache.add(reference.file, reference.info);
        if (result.overridesTable)
            overriding.push_back(candidate.sidecar->path);
        if (!options.onPrepared) // Otherwise the perceptual hash is the crop's.
            infoCache.add(candidate.image.file, candidate.image.info);
        dataset.images.push_back(std::move(candidate.image));
        if (options.onImage)
            options.onImage(dataset.images.back());
        if (sinceSave.seconds() > secondsBetweenSaves) {
            infoCache.save(false);
            sinceSave = {};
        }
    };
    try {
        mapInOrder(
            found.images.size(),
            [&](size_t index) {
                ImageCandidate& candidate = found.images[index];
                return checkCandidate(candidate, sources[candidate.image.source], infoCache, options);
            },
            collect);
    } catch (...) {
        infoCache.save(false);
        throw;
    }
    infoCache.save(true);

    dataset.findings.addNote("A caption file overrides a table that says otherwise", overriding);
    addCaptionNotes(dataset);
    addReferenceNotes(dataset);
    requireMasks(dataset, sources);
    if (dataset.images.empty() && !sources.empty())
        throw noImages(sources, dataset.findings);
    return dataset;
}

} // namespace burnish
