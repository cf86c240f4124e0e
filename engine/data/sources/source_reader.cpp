#include "data/sources/source_reader.h"

#include "core/error.h"
#include "core/text.h"
#include "core/text_file.h"
#include "data/sources/file_names.h"
#include "data/sources/kohya.h"
#include "data/sources/parquet_shards.h"
#include "data/sources/table_pairing.h"
#include "recipe/importers/config_import.h"

#include <algorithm>
#include <utility>

namespace burnish {
namespace {

void noteUnread(ImageCandidates& found) {
    if (!found.archives.empty())
        found.findings.notes.push_back(concat(counted(std::ssize(found.archives), "archive"),
                                              " among the images, such as ", found.archives.front().path,
                                              ", will not be read. Give an archive on its own to use it."));
    found.findings.otherFiles += std::ssize(found.configs);
}

// The tables above a folder, and the files of a `captions` beside it, unless those may be about another folder.
std::vector<DataFile> findNearbyCaptions(const fs::path& folder, Depth depth, const Poll& poll) {
    const std::vector<fs::path> siblings = entriesOf(folder.parent_path());
    const auto isOtherFolder = [&](const fs::path& each) {
        const std::string part = each.filename();
        return each != folder && !isNamedAsCaptions(part) && !isHiddenOrSystem(part) && isFolder(each);
    };
    std::vector<DataFile> files;
    const auto addCaptionsIn = [&](const fs::path& captions) {
        if (isFolder(captions))
            std::ranges::copy_if(listFolder(captions, depth, poll).files, std::back_inserter(files),
                                 [](const DataFile& file) { return kindByName(file.name) == FileKind::Caption; });
    };
    for (const fs::path& path : siblings) {
        const std::string part = nameAsUtf8(path.filename());
        if (isTable(part) && isNamedAsMetadata(part))
            files.push_back(DataFile::onDisk(path, part));
        else if (isNamedAsCaptions(part) && path != folder)
            addCaptionsIn(isNamedAsImages(folder.filename().string()) || std::ranges::none_of(siblings, isOtherFolder)
                              ? path
                              : path / folder.filename());
    }
    for (const fs::path& path : depth == Depth::Top ? entriesOf(folder) : std::vector<fs::path>())
        if (isNamedAsCaptions(path.filename().string()))
            addCaptionsIn(path);
    std::ranges::sort(files, {}, &DataFile::path);
    return files;
}

// A recipe key that differs from its default overrides the kohya config.
void applySyntax(const DataSource& source, ImageSettings& imageSettings) {
    const DataSource defaults;
    CaptionSyntax& syntax = imageSettings.syntax;
    const auto applyIfSet = [&](auto& setting, auto key) {
        if (source.*key != defaults.*key)
            setting = source.*key;
    };
    applyIfSet(syntax.lines, &DataSource::captionLines);
    applyIfSet(syntax.wildcards, &DataSource::wildcards);
    applyIfSet(syntax.keepSeparator, &DataSource::keepSeparator);
    applyIfSet(syntax.secondarySeparator, &DataSource::secondarySeparator);
    if (imageSettings.isRegularisation || source.prior || !source.trigger.empty())
        syntax.trigger = imageSettings.isRegularisation && !source.prior ? "" : source.trigger;
}

void applySource(const DataSource& source, DatasetImage& image) {
    ImageSettings& imageSettings = image.imageSettings;
    if (image.isFormat1)
        imageSettings.syntax = literalSyntax();
    else
        applySyntax(source, imageSettings);
    if (imageSettings.isRegularisation &&
        !source.prior) // From a kohya `reg` folder: the source's keys are for the others.
        return;
    imageSettings.isRegularisation = source.prior;
    if (source.masks != MaskSource::None) {
        imageSettings.masks = source.masks;
        imageSettings.maskFolder = source.maskFolder;
    }
    imageSettings.repeats *= source.repeats;
    if (!source.caption.empty())
        imageSettings.fallback = source.caption;
    if (image.isFormat1 && !source.trigger.empty())
        imageSettings.prefix = concat(source.trigger, ", ", imageSettings.prefix);
    imageSettings.flip |= source.flip;
    imageSettings.randomCrop |= source.randomCrop;
}

} // namespace

ImageCandidates SourceReader::read(const DataSource& source) {
    PairingRules rules{source.captionColumn, source.captionLines, m_format1Dataset != nullptr, source.kohyaFolders};
    rules.referenceFolders = source.references;
    if (rules.isFormat1)
        rules.captionLines = CaptionLines::Alternatives;
    ImageCandidates found;
    try {
        found = readPath(source, rules);
    } catch (const NotText& error) {
        if (!rules.isFormat1)
            throw;
        return readStored(source, rules, error);
    }
    for (ImageCandidate& candidate : found.images) {
        candidate.image.isFormat1 = rules.isFormat1;
        applySource(source, candidate.image);
    }
    return found;
}

ImageCandidates SourceReader::readPath(const DataSource& source, const PairingRules& rules) {
    const fs::path& path = source.path;
    if (isFolder(path))
        return readFolder(path, source.subfolders ? Depth::Any : Depth::Top, rules);
    if (!isFile(path))
        throw badInput(concat("There is no folder or file ", path, "."), "Check the path of the images.");
    if (const ConfigFormat* format = configFormatOf(path);
        format != nullptr && format->kind != ConfigKind::KohyaDataset)
        throw format->misplaced(path, "a folder of images or a table of captions");
    const DataFile file = DataFile::onDisk(path);
    switch (kindByName(file.name)) {
    case FileKind::Archive:
        return readArchive(file, "", rules);
    case FileKind::Table:
        return readTable(file, rules);
    case FileKind::Parquet:
        return readParquet(file, rules);
    case FileKind::Config:
        return readConfig(file, rules);
    default:
        return readLoose(file, rules);
    }
}

// The table or config of a run of format 1 is in a legacy encoding, so the run's data.json is used in its place.
ImageCandidates SourceReader::readStored(const DataSource& source, const PairingRules& rules, const Error& cause) {
    ImageCandidates all;
    for (const DatasetImage& stored : m_format1Dataset->images) {
        const fs::path path = stored.file.path;
        if (!isFile(path) || !stored.text.starts_with(source.trigger)) // It is another source's.
            continue;
        for (ImageCandidate& candidate : readLoose(DataFile::onDisk(path), rules).images) {
            DatasetImage& image = candidate.image;
            image.isFormat1 = true;
            image.captionError = cause.withRemedy();
            image.imageSettings = {.isRegularisation = stored.imageSettings.isRegularisation};
            applySource(source, image);
            image.imageSettings.repeats = stored.imageSettings.repeats;
            image.imageSettings.flip |= stored.imageSettings.flip;
            image.imageSettings.randomCrop |= stored.imageSettings.randomCrop;
            all.images.push_back(std::move(candidate));
        }
    }
    if (all.images.empty())
        throw badInput(cause.problem(), cause.remedy());
    all.findings.notes = {cause.withRemedy() +
                          " Until then, the run keeps the images, repeats and captions that it has."};
    return all;
}

ImageCandidates SourceReader::pairFolder(const fs::path& folder, Depth depth, PairingRules rules) {
    if (!rules.isFormat1)
        rules.nearbyCaptions = findNearbyCaptions(folder, depth, m_poll);
    Listing listing = listFolder(folder, depth, m_poll);
    for (const fs::path& references : rules.referenceFolders) {
        const auto holds = [&](const fs::path& path) { return isInside(path, references); };
        if (!holds(folder))
            std::erase_if(listing.files, [&](const DataFile& file) { return holds(file.path); });
    }
    return pairFiles(std::move(listing), rules);
}

ImageCandidates SourceReader::readFolder(const fs::path& folder, Depth depth, const PairingRules& rules) {
    if (isRun(folder))
        throw badInput(concat(folder, " is a run, not a folder of images."),
                       "Choose the folder that it was trained on.");
    ImageCandidates found = pairFolder(folder, depth, rules);
    if (auto configured = depth == Depth::Any ? followConfigIn(folder, found, rules) : std::nullopt)
        return std::move(*configured);
    const bool holdsArchives = found.images.empty(); // Beside images, an archive is likely a copy of them.
    applyKohyaFolders(found, nameAsUtf8(folder.filename()), rules);
    for (const DataFile& archive : holdsArchives ? std::exchange(found.archives, {}) : std::vector<DataFile>()) {
        try {
            found.append(readArchive(archive, archive.name + "/", rules));
        } catch (const Error& error) {
            if (!error.isBadInput())
                throw;
            found.findings.problems.push_back({archive.name, error.withRemedy()});
        }
    }
    useShards(found, rules);
    noteUnread(found);
    return found;
}

// A config found in the folder is used if it is the only one and refers to nothing outside the folder.
std::optional<ImageCandidates> SourceReader::followConfigIn(const fs::path& folder, ImageCandidates& found,
                                                            const PairingRules& rules) {
    std::vector<DataFile> configs;
    bool staysInside = true;
    for (const DataFile& file : found.configs) {
        try {
            const std::vector<KohyaSubset> subsets = readKohyaConfig(file).subsets;
            for (const KohyaSubset& subset : subsets)
                staysInside &=
                    isInside(subset.folder, folder) && (subset.table.empty() || isInside(subset.table, folder));
            if (!subsets.empty())
                configs.push_back(file);
        } catch (const Error& error) {
            const bool isAtTop = folderOf(file.name).empty();
            if (isAtTop && rules.isFormat1 && dynamic_cast<const NotText*>(&error) != nullptr)
                throw;
            found.findings.problems.push_back({file.name, error.withRemedy()});
            if (isAtTop)
                flagMissingCaptions(found, "", error.withRemedy());
        }
    }
    if (configs.size() != 1 || !staysInside || !folderOf(configs.front().name).empty()) {
        for (const DataFile& file : configs)
            found.findings.notes.push_back(
                file.path + " is not followed. To use its subsets and repeats, give that file in place of the folder.");
        return std::nullopt;
    }
    ImageCandidates configured = readConfig(configs.front(), rules);
    const int64_t others = std::ssize(found.images) - std::ssize(configured.images);
    configured.findings.notes.push_back(
        concat("The images and repeats are those that ", configs.front().path, " gives",
               others > 0 ? concat(", which leaves out ", counted(others, "image")) : "", "."));
    return configured;
}

ImageCandidates SourceReader::readArchive(const DataFile& archive, const std::string& prefix, PairingRules rules) {
    rules.byFirstDot =
        caseFolded(archive.name).find(".tar") != std::string::npos || extensionOf(archive.name) == ".tgz";
    ImageCandidates found = pairFiles(listArchive(archive, prefix, m_cache, m_poll), rules);
    applyKohyaFolders(found, prefix.empty() && !rules.byFirstDot ? std::string(withoutExtension(archive.name)) : ".",
                      rules);
    for (const DataFile& file : std::exchange(found.configs, {}))
        found.findings.notes.push_back(
            file.path + " is not followed, since it is in an archive. Unpack it to use its subsets and repeats.");
    useShards(found, rules);
    noteUnread(found);
    return found;
}

ImageCandidates SourceReader::readParquet(const DataFile& file, const PairingRules& rules) {
    const ParquetSummary summary = summariseParquet(file);
    if (!summary.imageColumns.empty())
        return readShards({summary}, false, rules.captionColumn, m_cache, m_poll);
    if (!summary.namesFiles)
        throw badInput(concat(file.path, " has ", holdsNoImages, "."),
                       "If it lists URLs, fetch them with a tool such as img2dataset, and give what that writes.");
    return readTable(file, rules);
}

// Other images beside the shards are either a README's figures, or were taken out of them.
void SourceReader::useShards(ImageCandidates& found, const PairingRules& rules) {
    int64_t rows = 0;
    std::vector<std::string> shardPaths;
    for (const ParquetSummary& shard : found.shards) {
        rows += shard.rowCount;
        shardPaths.push_back(shard.file.path);
    }
    const auto isCaptioned = [](const ImageCandidate& each) { return each.sidecar || each.hasCaption(); };
    if (rows <= std::ssize(found.images) || std::ranges::any_of(found.images, isCaptioned)) {
        found.findings.addNote("Not read beside other images, unless given without them", shardPaths);
        return;
    }
    std::vector<std::string> figures;
    for (const ImageCandidate& candidate : std::exchange(found.images, {}))
        figures.push_back(candidate.image.file.path);
    found.findings.addNote("Skipped, since the Parquet files hold the dataset", figures);
    found.append(readShards(found.shards, true, rules.captionColumn, m_cache, m_poll));
}

ImageCandidates SourceReader::readTable(const DataFile& table, PairingRules rules) {
    const fs::path folder = fs::path(table.path).parent_path();
    rules.table = table;
    ImageCandidates found = pairFiles(listFolder(folder, Depth::Any, m_poll), rules);
    applyKohyaFolders(found, nameAsUtf8(folder.filename()), rules);
    return found;
}

ImageCandidates SourceReader::readConfig(const DataFile& file, const PairingRules& rules) {
    const fs::path beside = fs::path(file.path).parent_path();
    KohyaConfig config = readKohyaConfig(file);
    if (config.subsets.empty() && config.findings.problems.empty())
        config.findings.problems.push_back(
            {file.name, file.path + " has no `[[datasets.subsets]]` to train on. Give kohya's dataset config, or the "
                                    "folder of images."});
    ImageCandidates all{.findings = std::move(config.findings)};
    for (const KohyaSubset& subset : config.subsets) {
        PairingRules subsetRules = rules;
        subsetRules.captionExtension = subset.captionExtension;
        if (rules.captionLines == CaptionLines::Auto)
            subsetRules.captionLines = subset.imageSettings.syntax.lines;
        if (!subset.table.empty())
            subsetRules.table = DataFile::onDisk(subset.table);
        ImageCandidates found =
            pairFiles(listFolder(subset.folder, subset.table.empty() ? Depth::Top : Depth::Any, m_poll), subsetRules);

        const std::string prefix =
            subset.folder == beside ? "" : nameAsUtf8(subset.folder.lexically_relative(beside)) + "/";
        for (ImageCandidate& candidate : found.images) {
            candidate.image.file.name.insert(0, prefix);
            candidate.image.imageSettings = subset.imageSettings;
        }
        for (Problem& problem : found.findings.problems)
            problem.name.insert(0, prefix);
        if (found.images.empty())
            found.findings.problems.push_back(
                {prefix, concat(subset.folder, " holds no image, and as in kohya, a subset's inner folders are not "
                                               "searched. Correct its `image_dir`.")});
        all.append(std::move(found));
    }
    return all;
}

// A single image file gets the caption and repeats that it would have in its folder.
ImageCandidates SourceReader::readLoose(const DataFile& file, const PairingRules& rules) {
    const fs::path folder = fs::path(file.path).parent_path();
    const auto [entry, isNew] = m_neighbours.try_emplace(concat(folder, "\n", rules.captionColumn));
    ImageCandidates& neighbours = entry->second;
    if (isNew) {
        neighbours = pairFolder(folder, Depth::Top, rules);
        applyKohyaFolders(neighbours, nameAsUtf8(folder.filename()), rules);
    }
    const auto nameOf = [](const ImageCandidate& each) -> const std::string& { return each.image.file.name; };
    const auto same = std::ranges::equal_range(neighbours.images, file.name, {}, nameOf);
    ImageCandidates found = same.empty() ? pairFiles({{file}}, rules) : ImageCandidates{{same.begin(), same.end()}};
    found.findings.notes.clear();
    if (isNew)
        std::ranges::copy_if(neighbours.findings.problems, std::back_inserter(found.findings.problems),
                             [](const Problem& each) { return isTable(each.name); });
    return found;
}

} // namespace burnish
