#pragma once

#include "core/error.h"
#include "core/hub_cache.h"
#include "hub/http_download.h"
#include "recipe/recipe.h"

#include <memory>

class QTemporaryDir;

namespace burnish {

// Stands in for the parts of a model that are still on the hub, for as long as it lives. It downloads their configs,
// tokenizers and safetensors headers into a temporary folder, with sparse files for the weights.
class ModelHeaders {
public:
    ModelHeaders(const ModelSettings& settings, const CancelCheck& checkCancelled);
    ~ModelHeaders();
    ModelHeaders(const ModelHeaders&) = delete;
    ModelHeaders& operator=(const ModelHeaders&) = delete;

    // An item of the resolved recipe's `model.adapters`, which is known only once the model is open.
    void addAdapter(const std::string& source, const CancelCheck& checkCancelled);

    // By hub id, for a CacheOverlay.
    const std::map<std::string, fs::path>& paths() const { return m_paths; }
    uint64_t downloadBytes() const { return m_downloadBytes; } // The size of a full download.
    // Replaces the temporary paths in an error with hub ids.
    Error withIds(const Error& error) const;

private:
    fs::path fetch(const std::string& id, const CancelCheck& checkCancelled);

    std::unique_ptr<QTemporaryDir> m_folder;
    std::map<std::string, fs::path> m_paths;
    uint64_t m_downloadBytes = 0;
};

// Keeps the last model's headers, since the window plans again after every edit. Safe from any thread.
std::shared_ptr<const ModelHeaders> sharedHeadersOf(const ModelSettings& settings, const CancelCheck& checkCancelled);

// Calls `work` with the model's headers in place of what is still on the hub.
template <class Work>
auto withModelHeaders(const ModelSettings& settings, const CancelCheck& checkCancelled, const Work& work) {
    const std::shared_ptr<const ModelHeaders> headers = sharedHeadersOf(settings, checkCancelled);
    const CacheOverlay overlay(headers->paths());
    try {
        return work();
    } catch (const Error& error) {
        throw headers->withIds(error);
    }
}

} // namespace burnish
