#include "data/sources/source_reader.h"

#include "core/error.h"
#include "core/text.h"
#include "data/sources/kohya.h"
#include "data/sources/names.h"

#include <algorithm>
#include <utility>

namespace burnish {
namespace {

void noteUnread(Candidates& found) {
    if (!found.archives.empty())
        found.findings.notes.push_back(concat(counted(std::ssize(found.archives), "archive"),
                                              " among the pictures, such as ", found.archives.front().path,
                                              ", will not be read. Give an archive on its own to use it."));
    found.findings.otherFiles += std::ssize(found.configs);
}

// Hugging Face's loader would train on only one of them.
void noteSplits(Candidates& found) {
    const auto has = [&](const std::string& folder) {
        return std::ranges::any_of(found.pictures, [&](const Candidate& each) {
            const std::string& name = each.picture.file.name;
            return name.starts_with(folder + "/") || name.find("/" + folder + "/") != std::string::npos;
        });
    };
    if (has("train") && (has("test") || has("val") || has("valid") || has("validation")))
        found.findings.notes.emplace_back(
            "The test and validation folders are trained on too. To keep them out, give only the folder `train`.");
}

void noteTableAbove(const fs::path& folder, Candidates& found) {
    if (std::ranges::any_of(found.pictures,
                            [](const Candidate& each) { return each.sidecar || !each.picture.text.empty(); }))
        return;
    for (const fs::path& file : entriesOf(folder.parent_path()))
        if (kindByName(file.string()) == FileKind::Table && isNamedAsMetadata(file.string()))
            found.findings.notes.push_back(
                concat(file, " lies above the pictures, and is not read. If it holds their captions, give that file."));
}

void applySource(const DataSource& source, Treatment& treatment) {
    if (treatment.isClass && !source.prior) // A kohya folder has brought it along, and the source speaks of the others.
        return;
    treatment.isClass = source.prior;
    if (source.masks != MaskSource::None) {
        treatment.masks = source.masks;
        treatment.maskFolder = source.maskFolder;
    }
    treatment.repeats *= source.repeats;
    if (!source.caption.empty())
        treatment.fallback = source.caption;
    if (!source.trigger.empty())
        treatment.prefix = concat(source.trigger, ", ", treatment.prefix);
    treatment.flip |= source.flip;
    treatment.randomCrop |= source.randomCrop;
}

} // namespace

Candidates SourceReader::read(const DataSource& source) {
    const fs::path& path = source.path;
    const DataFile file = DataFile::onDisk(path, nameAsUtf8(path.filename()));
    const FileKind kind = kindByName(file.name);
    const PairingRules rules{source.captionColumn};
    Candidates found;
    if (isFolder(path))
        found = readFolder(path, rules);
    else if (!isFile(path))
        throw badInput(concat("There is no folder or file ", path, "."), "Check the path of the pictures.");
    else if (kind == FileKind::Archive)
        found = readArchive(file, "", rules);
    else if (kind == FileKind::Table)
        found = readTable(file, rules);
    else if (kind == FileKind::Config)
        found = readConfig(file, rules);
    else
        found = readLoose(file, rules);
    noteSplits(found);
    for (Candidate& candidate : found.pictures)
        applySource(source, candidate.picture.treatment);
    return found;
}

Candidates SourceReader::readFolder(const fs::path& folder, const PairingRules& rules) {
    if (isRun(folder))
        throw badInput(concat(folder, " is a run, not a folder of pictures."),
                       "Choose the folder that it was trained on.");
    Candidates found = pairFiles(listFolder(folder, Depth::Any, m_checkIn), rules);
    if (std::optional<Candidates> configured = followConfigIn(folder, found, rules))
        return std::move(*configured);
    const bool holdsShards = found.pictures.empty(); // Beside pictures, an archive is likely a copy of them.
    applyKohyaFolders(found, nameAsUtf8(folder.filename()));
    for (const DataFile& archive : holdsShards ? std::exchange(found.archives, {}) : std::vector<DataFile>()) {
        try {
            found.append(readArchive(archive, archive.name + "/", rules));
        } catch (const Error& error) {
            if (!error.isBadInput())
                throw;
            found.findings.problems.push_back({archive.name, error.withRemedy()});
        }
    }
    noteUnread(found);
    noteTableAbove(folder, found);
    return found;
}

// A config that was not chosen, but only found, is followed if it is the only one and stays inside the folder.
std::optional<Candidates> SourceReader::followConfigIn(const fs::path& folder, Candidates& found,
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
            found.findings.problems.push_back({file.name, error.withRemedy()});
        }
    }
    if (configs.size() != 1 || !staysInside || !folderOf(configs.front().name).empty()) {
        for (const DataFile& file : configs)
            found.findings.notes.push_back(
                file.path + " is not followed. To use its subsets and repeats, give that file in place of the folder.");
        return std::nullopt;
    }
    Candidates configured = readConfig(configs.front(), rules);
    const int64_t others = std::ssize(found.pictures) - std::ssize(configured.pictures);
    configured.findings.notes.push_back(
        concat("The pictures and repeats are those that ", configs.front().path, " gives",
               others > 0 ? concat(", which leaves out ", counted(others, "picture")) : "", "."));
    return configured;
}

Candidates SourceReader::readArchive(const DataFile& archive, const std::string& prefix, PairingRules rules) {
    rules.byFirstDot = folded(archive.name).find(".tar") != std::string::npos || extensionOf(archive.name) == ".tgz";
    Candidates found = pairFiles(listArchive(archive, prefix, m_cache, m_checkIn), rules);
    applyKohyaFolders(found, prefix.empty() && !rules.byFirstDot ? std::string(withoutExtension(archive.name)) : ".");
    for (const DataFile& file : std::exchange(found.configs, {}))
        found.findings.notes.push_back(
            file.path + " is not followed, since it is in an archive. Unpack it to use its subsets and repeats.");
    noteUnread(found);
    return found;
}

Candidates SourceReader::readTable(const DataFile& table, PairingRules rules) {
    const fs::path folder = fs::path(table.path).parent_path();
    rules.table = table;
    Candidates found = pairFiles(listFolder(folder, Depth::Any, m_checkIn), rules);
    applyKohyaFolders(found, nameAsUtf8(folder.filename()));
    return found;
}

Candidates SourceReader::readConfig(const DataFile& file, const PairingRules& rules) {
    const fs::path beside = fs::path(file.path).parent_path();
    KohyaConfig config = readKohyaConfig(file);
    if (config.subsets.empty() && config.findings.problems.empty())
        config.findings.problems.push_back(
            {file.name, file.path + " has no `[[datasets.subsets]]` to train on. Give kohya's dataset config, or the "
                                    "folder of pictures."});
    Candidates all{.findings = std::move(config.findings)};
    for (const KohyaSubset& subset : config.subsets) {
        PairingRules subsetRules{rules.captionColumn, subset.captionExtension};
        if (!subset.table.empty())
            subsetRules.table = DataFile::onDisk(subset.table, nameAsUtf8(subset.table.filename()));
        Candidates found = pairFiles(
            listFolder(subset.folder, subset.table.empty() ? Depth::Top : Depth::Any, m_checkIn), subsetRules);

        const std::string prefix =
            subset.folder == beside ? "" : nameAsUtf8(subset.folder.lexically_relative(beside)) + "/";
        for (Candidate& candidate : found.pictures) {
            candidate.picture.file.name.insert(0, prefix);
            candidate.picture.treatment = subset.treatment;
        }
        for (Problem& problem : found.findings.problems)
            problem.name.insert(0, prefix);
        if (found.pictures.empty())
            found.findings.problems.push_back(
                {prefix, concat(subset.folder, " holds no picture, and as in kohya, a subset's inner folders are not "
                                               "searched. Correct its `image_dir`.")});
        all.append(std::move(found));
    }
    return all;
}

// It gets the caption and the repeats that it has in its folder.
Candidates SourceReader::readLoose(const DataFile& file, const PairingRules& rules) {
    const fs::path folder = fs::path(file.path).parent_path();
    const auto [entry, isNew] = m_neighbours.try_emplace(concat(folder, "\n", rules.captionColumn));
    Candidates& neighbours = entry->second;
    if (isNew) {
        neighbours = pairFiles(listFolder(folder, Depth::Top, m_checkIn), rules);
        applyKohyaFolders(neighbours, nameAsUtf8(folder.filename()));
    }
    const auto nameOf = [](const Candidate& each) -> const std::string& { return each.picture.file.name; };
    const auto same = std::ranges::equal_range(neighbours.pictures, file.name, {}, nameOf);
    Candidates found = same.empty() ? pairFiles({{file}}, rules) : Candidates{{same.begin(), same.end()}};
    found.findings.notes.clear();
    if (isNew) {
        std::ranges::copy_if(neighbours.findings.problems, std::back_inserter(found.findings.problems),
                             [](const Problem& each) { return kindByName(each.name) == FileKind::Table; });
        noteTableAbove(folder, found);
    }
    return found;
}

} // namespace burnish
