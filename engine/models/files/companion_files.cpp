#include "models/files/companion_files.h"

#include "models/location.h"

namespace burnish {
namespace {

// The file's own folder, and those above it as far as ComfyUI's own might lie.
std::vector<fs::path> foldersAround(const fs::path& file) {
    std::vector folders{file.parent_path()};
    while (folders.size() < 4)
        folders.push_back(folders.back().parent_path());
    return folders;
}

std::map<std::string, std::string*> companionKeys(ModelSettings& settings) {
    return {{vaeName, &settings.vae}, {textName, &settings.textEncoder}, {secondTextName, &settings.secondTextEncoder}};
}

} // namespace

fs::path companionOf(const fs::path& file, const std::vector<std::string>& stems) {
    std::vector places{file.parent_path()};
    for (const fs::path& folder : foldersAround(file))
        if (folder.filename() == "models" || folder == file.parent_path().parent_path())
            for (const char* inside : {"text_encoders", "clip", "vae"})
                places.push_back(folder / inside);
    for (const std::string& stem : stems)
        for (const fs::path& place : places)
            if (fs::path found = place / (stem + ".safetensors"); isFile(found))
                return found;
    return {};
}

fs::path qwenTokenizerNear(const fs::path& encoder) {
    std::vector places{encoder.parent_path(), encoder.parent_path().parent_path() / "tokenizer"};
    for (const fs::path& folder : foldersAround(encoder))
        places.push_back(folder / "comfy/text_encoders/qwen25_tokenizer");
    for (const fs::path& place : places)
        if (isFile(place / "tokenizer.json") || isFile(place / "vocab.json"))
            return place;
    return {};
}

void nameFoundFiles(Pipeline& pipeline) {
    ModelSettings& settings = pipeline.settings;
    for (const auto& [name, key] : companionKeys(settings))
        if (const auto part = pipeline.parts.find(name);
            key->empty() && part != pipeline.parts.end() && part->second.config.path() != pipeline.source)
            *key = part->second.config.path();
    if (pipeline.architecture == Architecture::Flux2 && settings.tokenizer.empty())
        settings.tokenizer = pipeline.tokenizers.at(textName).folder;
}

ModelSettings withMovedFiles(ModelSettings settings, const fs::path& base) {
    const auto isLost = [](const std::string& key) { return !key.empty() && isGone(key); };
    const auto follow = [](std::string& key, const fs::path& namesake) {
        if (namesake.filename() == fs::path(key).filename())
            key = namesake;
    };
    for (const auto& [name, key] : companionKeys(settings))
        if (isLost(*key))
            follow(*key, companionOf(base, {fs::path(*key).stem()}));
    if (isLost(settings.tokenizer))
        follow(settings.tokenizer,
               qwenTokenizerNear(settings.textEncoder.empty() ? base : fs::path(settings.textEncoder)));
    return settings;
}

} // namespace burnish
