#include "models/lpips_weights.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/installation.h"
#include "core/machine.h"
#include "core/text.h"

#include <cstring>
#include <nlohmann/json.hpp>

namespace burnish {
namespace {

constexpr std::string_view downloadChecksum = "f9bcce45cd7dd22cefdb495b4c6f1b06";
constexpr std::string_view trunkFingerprint = "5f43e4edbdd63f5daad68958a0f4f49e";

fs::path trunkFile() {
    return modelsFolder() / "vgg16/model.safetensors";
}

// The published file goes on for 500 MB with a classifier. Its header is rewritten, at the same length, to end here.
void forgetClassifier(std::string& start) {
    uint64_t length = 0;
    std::memcpy(&length, start.data(), sizeof length);
    const nlohmann::json all = nlohmann::json::parse(start.substr(sizeof length, length));
    nlohmann::json kept;
    for (const auto& [name, entry] : all.items())
        if (name.starts_with("features."))
            kept[name] = entry;
    std::string header = kept.dump();
    header.resize(length, ' ');
    start.replace(sizeof length, length, header);
}

} // namespace

bool hasLpipsWeights() {
    return isFile(trunkFile());
}

void fetchLpipsWeights(const DownloadProgress& onProgress) {
    const std::string url = environmentVariable("HF_ENDPOINT", "https://huggingface.co") +
                            "/timm/vgg16.tv_in1k/resolve/main/model.safetensors";
    const std::string remedy = concat("LPIPS needs that file. Check the network, or put a copy at ", trunkFile(),
                                      ", or do without `loss.perceptual` and `preview.lpips`.");
    createFolder(trunkFile().parent_path());
    std::string start = downloadStart(url, lpipsDownloadBytes, onProgress, remedy);
    if (Hasher().add(start).hex() != downloadChecksum)
        throw failure(concat(url, " did not give the published weights."), remedy);
    forgetClassifier(start);
    writeDurably(trunkFile(), start);
}

Lpips loadLpips(at::Device device) {
    const std::string remedy = concat("Delete ", trunkFile(), ", and it is downloaded again when it is needed.");
    WeightReader heads("lpips", WeightFiles(resourcesFolder() / "lpips"), device);
    try {
        WeightReader trunk("lpips", WeightFiles(trunkFile().parent_path()), device);
        Lpips lpips{Weights(trunk), Weights(heads)};
        if (trunk.fingerprint() != trunkFingerprint)
            throw badInput(concat(trunkFile(), " does not hold the published weights of VGG-16."), remedy);
        return lpips;
    } catch (const Error& error) {
        throw badInput(error.problem(), remedy);
    }
}

} // namespace burnish
