#include "hub/lpips_download.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "hub/http_download.h"
#include "hub/hub_environment.h"
#include "hub/hub_errors.h"

#include <cstring>
#include <nlohmann/json.hpp>

namespace burnish {
namespace {

constexpr std::string_view downloadChecksum = "f9bcce45cd7dd22cefdb495b4c6f1b06";

// The 500 MB classifier at the end of the file is not downloaded. Removes it from the header, keeping the length.
void dropClassifier(std::string& start) {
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

void fetchLpipsWeights(const fs::path& trunkFile, const FetchProgress& onProgress) {
    const std::string url = hubEndpoint() + "/timm/vgg16.tv_in1k/resolve/main/model.safetensors";
    const std::string remedy = concat("LPIPS needs that file. Check the network, or put a copy at ", trunkFile,
                                      ", or do without `loss.perceptual` and `preview.lpips`.");
    createFolder(trunkFile.parent_path());
    std::string start;
    start.reserve(lpipsDownloadBytes);
    const auto receive = [&](uint64_t offset, std::string_view bytes) { start.erase(offset).append(bytes); };
    try {
        downloadRange(url, 0, lpipsDownloadBytes, receive, [&] { onProgress(start.size(), lpipsDownloadBytes); });
    } catch (const DownloadFailure& cause) {
        throw expiredLogin(cause).value_or(
            failure(concat("Cannot download ", redactedUrl(url), ": ", cause.what(), "."), remedy));
    }
    if (Hasher().add(start).hex() != downloadChecksum)
        throw failure(concat(redactedUrl(url), " did not give the published weights."), remedy);
    dropClassifier(start);
    const fs::path temporary = concat(trunkFile, ".", randomId()); // Each of a run's workers may be fetching it.
    writeDurably(temporary, start);
    renameDurably(temporary, trunkFile);
}

} // namespace burnish
