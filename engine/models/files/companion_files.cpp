#include "models/files/companion_files.h"

#include "core/client_files.h"
#include "core/installation.h"
#include "core/text.h"
#include "formats/pipeline_index.h"
#include "models/model_location.h"

namespace burnish {
namespace {

// The file's own folder, and three ancestors, enough to reach ComfyUI's root.
std::vector<fs::path> foldersAround(const fs::path& file) {
    std::vector folders{file.parent_path()};
    while (folders.size() < 4)
        folders.push_back(folders.back().parent_path());
    return folders;
}

// By component: the settings that replace all but the denoiser.
std::map<std::string, std::string*> companionKeys(ModelSettings& settings, const FamilySpec& family) {
    std::map<std::string, std::string*> keys;
    for (const auto& [name, member] : ModelSettings::partKeys())
        if (const ComponentSpec* spec = family.findComponent(name); spec != nullptr && spec->role != Role::Denoiser)
            keys[name] = &(settings.*member);
    return keys;
}

fs::path namedTokenizer(const std::string& source, const TokenizerSpec& spec) {
    const fs::path path = requirePart("tokenizer", source);
    if (hasIndex(path))
        return path / subfolderOf(ConfigFile(indexIn(path)).values(), spec.folder);
    if (!isFile(path))
        return isFolder(path / spec.folder) ? path / spec.folder : path;
    if (const fs::path file = path.filename();
        file != "tokenizer.json" && file != "spiece.model" && file != "vocab.json")
        throw badInput(concat("Burnish knows a tokenizer by its file's name, and cannot tell what ", path, " is."),
                       "Give `model.tokenizer` a tokenizer.json or spiece.model, or the folder that holds it.",
                       {{"model.tokenizer", ""}});
    return path.parent_path();
}

TokenizerFiles publishedTokenizer(const fs::path& encoder, const TokenizerSpec& spec) {
    if (!spec.resourceFolder.empty())
        return {resourcesFolder() / spec.resourceFolder};
    if (spec.comfyFolder.empty())
        return {.padsWithZero = spec.padsWithZero};
    if (fs::path found = findTokenizerNear(encoder, spec); !found.empty())
        return {std::move(found)};
    throw badInput(concat(encoder, " comes without its tokenizer."),
                   concat("Set `model.tokenizer` to the hub id ", spec.hubId, ", or to that file on this machine."),
                   {{"model.tokenizer", spec.hubId}});
}

} // namespace

fs::path findCompanion(const fs::path& file, const std::vector<std::string>& stems) {
    std::vector candidates{file.parent_path()};
    for (const fs::path& folder : foldersAround(file))
        if (folder.filename() == "models" || folder == file.parent_path().parent_path())
            for (const char* inside : {"text_encoders", "clip", "vae"})
                candidates.push_back(folder / inside);
    for (const std::string& stem : stems)
        for (const fs::path& candidate : candidates)
            if (fs::path found = candidate / (stem + ".safetensors"); isFile(found))
                return found;
    return findQuantisedFile(candidates, stems);
}

fs::path findTokenizerNear(const fs::path& encoder, const TokenizerSpec& spec) {
    std::vector candidates{encoder.parent_path(), encoder.parent_path().parent_path() / "tokenizer"};
    if (!spec.comfyFolder.empty())
        for (const fs::path& folder : foldersAround(encoder))
            candidates.push_back(folder / spec.comfyFolder);
    for (const fs::path& candidate : candidates)
        if (isFile(candidate / "tokenizer.json") || isFile(candidate / "vocab.json"))
            return candidate;
    return {};
}

void resolveTokenizers(Pipeline& pipeline) {
    for (const auto& [name, part] : pipeline.parts) {
        const std::optional<TokenizerSpec>& spec = pipeline.spec(name).tokenizer;
        if (spec && spec->isReplaceable && !pipeline.settings.tokenizer.empty())
            pipeline.tokenizers[name] = {namedTokenizer(pipeline.settings.tokenizer, *spec)};
        else if (spec && !pipeline.tokenizers.contains(name))
            pipeline.tokenizers[name] = publishedTokenizer(part.config.path(), *spec);
    }
}

void recordFoundFiles(Pipeline& pipeline) {
    ModelSettings& settings = pipeline.settings;
    for (const auto& [name, key] : companionKeys(settings, *pipeline.family))
        if (const fs::path& path = pipeline.parts.at(name).config.path(); key->empty() && path != pipeline.source)
            *key = toClientPath(path);
    if (const ComponentSpec* owner = pipeline.family->replaceableTokenizerOwner();
        owner != nullptr && !owner->tokenizer.value().comfyFolder.empty() && settings.tokenizer.empty())
        settings.tokenizer = toClientPath(pipeline.tokenizers.at(owner->name).folder);
}

ModelSettings withMovedFiles(ModelSettings settings, const Pipeline& base) {
    const auto isLost = [](const std::string& key) { return !key.empty() && isGone(key); };
    const auto relocate = [](std::string& key, const fs::path& found) {
        if (found.filename() == fs::path(key).filename())
            key = toClientPath(found);
    };
    for (const auto& [name, key] : companionKeys(settings, *base.family))
        if (isLost(*key))
            relocate(*key, findCompanion(base.source, {fs::path(*key).stem()}));
    if (const ComponentSpec* owner = base.family->replaceableTokenizerOwner();
        owner != nullptr && isLost(settings.tokenizer))
        relocate(settings.tokenizer,
                 findTokenizerNear(settings.textEncoder.empty() ? base.source : toHostPath(settings.textEncoder),
                                   owner->tokenizer.value()));
    return settings;
}

Error publishedFilesWanted(std::string problem, const std::vector<std::string>& names, const Pipeline& pipeline) {
    std::vector<std::string> remedies;
    WantedSettings wanted;
    for (const std::string& component : names) {
        const std::string& name =
            pipeline.spec(component).isInDenoiserFile() ? pipeline.family->denoiser().name : component;
        const PublishedFile& file = pipeline.spec(name).published;
        remedies.push_back(concat("Get ", fs::path(file.hubId).filename(), ", the ", file.title,
                                  ", and name it with `model.", name,
                                  "`. To have it downloaded, give that key the hub id ", file.hubId, "."));
        wanted["model." + name] = file.hubId;
    }
    return badInput(std::move(problem), join(remedies, "\n"), std::move(wanted));
}

} // namespace burnish
