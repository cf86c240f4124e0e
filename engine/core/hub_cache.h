#pragma once

#include "core/files.h"

#include <optional>

// The ids of models on the Hugging Face hub, and where its cache keeps them. Nothing here uses the network.
namespace burnish {

// org/name, org/name@revision, or one file of weights or of a tokenizer: org/name[@revision]/path/file.safetensors.
struct HubId {
    std::string repository;
    std::string revision = "main";
    std::string file; // Empty for a whole model.
};

// These check only the syntax, so a relative path may pass for an id.
std::optional<HubId> parseHubId(std::string_view text);
bool isHubId(std::string_view text);
bool isHubFileId(std::string_view text);       // Of one file, and not of a whole model.
bool isWeightsFileName(std::string_view name); // .safetensors, .ckpt or .gguf
bool isCommit(std::string_view revision);
// Whether the path stays inside the folder that it is appended to.
bool isPlainRelativePath(std::string_view name);

fs::path hubHome();
fs::path hubCache();
fs::path repositoryFolder(const std::string& repository);

// While it lives, cachedModel gives this thread these paths for their ids, such as those of ModelHeaders.
class CacheOverlay {
public:
    explicit CacheOverlay(std::map<std::string, fs::path> paths);
    ~CacheOverlay();
    CacheOverlay(const CacheOverlay&) = delete;
    CacheOverlay& operator=(const CacheOverlay&) = delete;
};

// The snapshot's folder, or the file in it. A folder may lack files: see isFetched.
std::optional<fs::path> cachedModel(const std::string& id);

} // namespace burnish
