#include "hub/local_models.h"

#include "core/bare_letters.h"
#include "core/error.h"
#include "core/hub_cache.h"
#include "core/text.h"
#include "formats/pipeline_index.h"
#include "hub/model_download.h"

#include <algorithm>
#include <regex>
#include <set>

namespace burnish {
namespace {

constexpr uint64_t minSingleFileBytes = 1'000'000'000; // A smaller file is an adapter or a component.
constexpr int maxFolderLevels = 3;

std::vector<fs::path> sortedEntries(const fs::path& folder) {
    std::vector<fs::path> entries = entriesOf(folder);
    std::ranges::sort(entries, naturallyBefore, [](const fs::path& each) { return asciiLower(each); });
    return entries;
}

// How an id names the snapshot: by the main branch, by another, or else by its commit.
std::string idOf(const std::string& repository, const fs::path& snapshot) {
    if (cachedModel(repository) == snapshot)
        return repository;
    for (const fs::path& ref : sortedEntries(repositoryFolder(repository) / "refs"))
        if (std::string id = concat(repository, "@", ref.filename()); cachedModel(id) == snapshot)
            return id;
    return concat(repository, "@", snapshot.filename());
}

void addSnapshot(std::vector<CatalogueModel>& models, const std::string& id, const fs::path& snapshot) {
    constexpr const char* note = "In Hugging Face's cache.";
    if (hasIndex(snapshot) && isFetched(id))
        models.push_back({.base = id, .name = id, .note = note, .bytes = bytesInModel(snapshot)});
    if (isFile(snapshot / "config.json")) // Then the weights beside it are those of one network.
        return;
    for (const fs::path& file : sortedEntries(snapshot))
        if (const uint64_t bytes = stampOf(file).bytes; isWeightsFileName(file.native()) && bytes >= minSingleFileBytes)
            models.push_back(
                {.base = concat(id, "/", file.filename()), .name = file.stem(), .note = note, .bytes = bytes});
}

void forEachSnapshot(const std::function<void(const std::string& id, const fs::path& snapshot)>& visit) {
    for (const fs::path& folder : sortedEntries(hubCache())) {
        std::string repository = folder.filename();
        const std::string_view prefix = "models--";
        const size_t separator = repository.find("--", prefix.size());
        if (!repository.starts_with(prefix) || separator == std::string::npos)
            continue;
        repository = repository.replace(separator, 2, "/").substr(prefix.size());
        try {
            for (const fs::path& snapshot : sortedEntries(folder / "snapshots"))
                visit(idOf(repository, snapshot), snapshot);
        } catch (const Error&) {
            continue; // One that cannot be read must not hide the others.
        }
    }
}

// The folders that may be an installation of ComfyUI or A1111.
std::vector<fs::path> programFolders(const fs::path& comfyFolder) {
    std::vector<fs::path> folders;
    if (!comfyFolder.empty())
        folders.push_back(comfyFolder);
    for (const char* parent : {"~/", "~/Documents", "~/comfy"})
        std::ranges::move(sortedEntries(resolvePath(parent)), std::back_inserter(folders));
    return folders;
}

std::vector<fs::path> weightsUnder(const fs::path& folder, int levels) {
    std::vector<fs::path> files;
    for (const fs::path& entry : sortedEntries(folder)) {
        if (isFile(entry) && isWeightsFileName(entry.native()))
            files.push_back(entry);
        else if (levels > 1 && !hasIndex(entry))
            std::ranges::move(weightsUnder(entry, levels - 1), std::back_inserter(files));
    }
    return files;
}

bool isNamedAfterAFamily(const fs::path& file) {
    return std::ranges::any_of(familySpecs(), [&](const FamilySpec& family) {
        return family.hasSplitFiles() && std::regex_search(bareLetters(file), std::regex(family.splitFilePattern));
    });
}

// Finds ComfyUI and A1111 installations by their `models` subfolders.
void addOtherPrograms(std::vector<CatalogueModel>& models, const fs::path& comfyFolder) {
    std::set<fs::path> seen; // People link one collection into several programs.
    const auto addProgram = [&](const fs::path& program) {
        const std::string note = concat("Among the models of ", program.filename(), ".");
        // The folders of lone denoisers hold those of many other families too.
        for (const auto& [folder, holdsDenoisers] : {std::pair{"models/checkpoints", false},
                                                     {"models/Stable-diffusion", false},
                                                     {"models/diffusion_models", true},
                                                     {"models/unet", true}})
            for (const fs::path& file : weightsUnder(program / folder, maxFolderLevels))
                if (std::error_code ignored;
                    (!holdsDenoisers || isNamedAfterAFamily(file.lexically_relative(program))) &&
                    seen.insert(fs::canonical(file, ignored)).second)
                    models.push_back({.base = file, .name = file.stem(), .note = note, .bytes = stampOf(file).bytes});
        for (const fs::path& folder : sortedEntries(program / "models/diffusers"))
            if (std::error_code ignored; hasIndex(folder) && seen.insert(fs::canonical(folder, ignored)).second)
                models.push_back(
                    {.base = folder, .name = folder.filename(), .note = note, .bytes = bytesInModel(folder)});
    };
    std::ranges::for_each(programFolders(comfyFolder), addProgram);
}

} // namespace

std::vector<CatalogueModel> findLocalModels(const fs::path& comfyFolder) {
    std::vector<CatalogueModel> models;
    forEachSnapshot([&](const std::string& id, const fs::path& snapshot) { addSnapshot(models, id, snapshot); });
    addOtherPrograms(models, comfyFolder);
    return models;
}

std::vector<fs::path> findLocalTextEncoders(const fs::path& comfyFolder) {
    std::vector<fs::path> encoders;
    const auto addFilesIn = [&](const fs::path& folder) {
        std::ranges::move(weightsUnder(folder, maxFolderLevels), std::back_inserter(encoders));
    };
    for (const fs::path& program : programFolders(comfyFolder))
        for (const char* folder : {"models/text_encoders", "models/clip"})
            addFilesIn(program / folder);
    forEachSnapshot([&](const std::string& id, const fs::path& snapshot) {
        for (const char* folder : {"text_encoders", "split_files/text_encoders"})
            addFilesIn(snapshot / folder);
        if (hasIndex(snapshot) && isFetched(id))
            encoders.push_back(snapshot / "text_encoder");
    });
    return encoders;
}

uint64_t bytesInModel(const fs::path& folder) {
    uint64_t bytes = 0;
    for (const fs::path& entry : entriesOf(folder))
        bytes += isFolder(entry) ? bytesInFolder(entry) : stampOf(entry).bytes;
    return bytes;
}

} // namespace burnish
