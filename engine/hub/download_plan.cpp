#include "hub/download_plan.h"

#include "core/text.h"
#include "hub/hub_errors.h"
#include "hub/needed_files.h"

#include <algorithm>

namespace burnish {
namespace {

std::set<std::string> namesNeeded(const HubId& id, const HubListing& listing, const CancelCheck& checkCancelled) {
    if (!id.file.empty()) {
        if (!listing.files.contains(id.file))
            throw badInput(concat(id.repository, " has no file ", id.file, "."),
                           "Check the spelling against the model's list of files.");
        return {id.file};
    }
    RepositoryView view{.name = id.repository};
    for (const auto& [name, file] : listing.files)
        view.files.insert(name);
    view.read = [&](const std::string& name) { return downloadText(listing.urlOf(name), checkCancelled).text; };
    return neededFiles(view);
}

FetchPlan planAt(const HubId& id, const std::string& revision, const CancelCheck& checkCancelled) {
    try {
        FetchPlan plan{id, downloadListing(id.repository, revision, checkCancelled)};
        for (const std::string& name : namesNeeded(id, plan.listing, checkCancelled)) {
            plan.files.push_back(plan.listing.files.at(name));
            if (plan.files.back().checksum.empty())
                throw DownloadFailure(concat("it gives no checksum for ", name));
        }
        std::ranges::sort(plan.files, {}, &HubFile::bytes);
        return plan;
    } catch (const DownloadFailure& cause) {
        throw explainFailure(id, cause);
    }
}

} // namespace

uint64_t FetchPlan::bytes() const {
    uint64_t sum = 0;
    for (const HubFile& file : files)
        sum += file.bytes;
    return sum;
}

FetchPlan planFetch(const std::string& id, const CancelCheck& checkCancelled) {
    const std::optional<HubId> parts = parseHubId(id);
    if (!parts)
        throw badInput(concat("`", id, "` is not the id of a model on Hugging Face."),
                       "Give it as org/name, org/name@revision or org/name/file.safetensors.");

    // Prefer the cached commit if it has the files, since a run may depend on that snapshot.
    if (const std::optional<fs::path> snapshot = cachedModel(concat(parts->repository, "@", parts->revision))) {
        try {
            return planAt(*parts, snapshot->filename(), checkCancelled);
        } catch (const Error& error) {
            if (!error.isBadInput())
                throw;
        }
    }
    return planAt(*parts, parts->revision, checkCancelled);
}

} // namespace burnish
