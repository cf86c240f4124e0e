#include "hub/model_download.h"

#include "core/os_resources.h"
#include "core/text.h"
#include "hub/cache_entry.h"
#include "hub/download_plan.h"
#include "hub/hub_errors.h"
#include "hub/model_catalogue.h"
#include "hub/needed_files.h"

namespace burnish {
namespace {

constexpr uint64_t maxConfigBytes = 100'000'000;

RepositoryView viewOf(const fs::path& snapshot) {
    RepositoryView view{.read = [=](const std::string& name) { return readFile(snapshot / name, maxConfigBytes); }};
    for (const fs::path& entry : entriesOf(snapshot))
        for (const fs::path& file : isFolder(entry) ? entriesOf(entry) : std::vector{entry})
            if (isFile(file))
                view.files.insert(file.lexically_relative(snapshot));
    return view;
}

void requireDiskSpace(const std::string& id, uint64_t neededBytes) {
    createFolder(hubCache());
    if (const uint64_t freeBytes = freeDiskBytes(hubCache()); freeBytes < neededBytes)
        throw failure(concat(id, " needs ", formatBytes(neededBytes), " in ", hubCache(), ", where ",
                             formatBytes(freeBytes), " is free."),
                      concat("Free ", formatBytes(neededBytes - freeBytes), ", or set HF_HOME to another drive."));
}

} // namespace

bool isFetched(const std::string& id) {
    try {
        const std::optional<fs::path> path = cachedModel(id);
        return path && (isFile(*path) || !neededFiles(viewOf(*path)).empty());
    } catch (const Error&) {
        return false;
    }
}

void fetchModel(const std::string& id, const FetchProgress& onProgress, const Notify& notify) {
    if (isFetched(id))
        return;
    const FetchPlan plan = planFetch(id, [&] { onProgress(0, 0); });
    const uint64_t total = plan.bytes();

    std::vector<std::pair<CacheEntry, uint64_t>> entries; // Each with its bytes that are already here.
    uint64_t done = 0;
    for (const HubFile& file : plan.files) {
        const CacheEntry entry(plan.listing, file);
        done += entries.emplace_back(entry, entry.bytesPresent()).second;
    }
    requireDiskSpace(id, total - done);
    if (const Licence licence = licenceOf(plan.listing.licence, plan.listing.repository); notify)
        notify(notices::DownloadStarting{id, licence.name, total, licence.terms});

    try {
        for (const auto& [entry, present] : entries) {
            const uint64_t others = done - present;
            entry.fill([&](uint64_t bytes) { onProgress(others + bytes, total); });
            done = others + entry.bytesPresent();
        }
    } catch (const DownloadFailure& cause) {
        throw explainFailure(plan.id, cause);
    }
    writeRef(plan.id, plan.listing.commit, [&] { onProgress(total, total); });
    onProgress(total, total);
}

FetchProgress downloadStage(const std::string& name, StageProgress onProgress) {
    constexpr uint64_t megabyte = 1'000'000;
    return [stage = concat("Downloading ", name, ", in megabytes"), report = std::move(onProgress)](uint64_t done,
                                                                                                    uint64_t total) {
        report(stage, static_cast<int64_t>(done / megabyte), static_cast<int64_t>((total + megabyte - 1) / megabyte));
    };
}

void fetchAsStage(const std::string& id, const Notify& notify, const StageProgress& onProgress) {
    fetchModel(id, downloadStage(id, onProgress), notify);
}

} // namespace burnish
