#include "runs/catalogue.h"

#include "core/error.h"
#include "runs/manifest.h"
#include "runs/run_folder.h"

#include <algorithm>
#include <set>

namespace burnish {
namespace {

std::chrono::system_clock::time_point writtenAt(const fs::path& path) {
    std::error_code error;
    const fs::file_time_type time = fs::last_write_time(path, error);
    return error ? std::chrono::system_clock::time_point() : std::chrono::file_clock::to_sys(time);
}

CheckpointSummary summarise(int64_t step, const fs::path& folder) {
    CheckpointSummary summary{.folder = folder, .step = step, .savedAt = writtenAt(folder)};
    try {
        const Manifest manifest = readManifest(folder);
        summary.trainedValues = manifest.trainedValues;
        summary.bytes = manifest.totalBytes();
    } catch (const Error& error) {
        summary.problem = error.problem();
    }
    return summary;
}

} // namespace

std::vector<RunSummary> listRuns(const fs::path& parent, const std::vector<fs::path>& others) {
    std::set<fs::path> folders(others.begin(), others.end());
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(parent, ignored))
        folders.insert(entry.path());

    std::vector<RunSummary> runs;
    for (const fs::path& folder : folders) {
        const RunFolder run{folder};
        if (!run.exists())
            continue;
        RunSummary& summary = runs.emplace_back(RunSummary{folder, writtenAt(run.recipe()), {}});
        for (const auto& [step, checkpoint] : run.checkpoints())
            summary.checkpoints.push_back(summarise(step, checkpoint));
        std::ranges::reverse(summary.checkpoints);
    }
    std::ranges::sort(runs, std::greater(), &RunSummary::startedAt);
    return runs;
}

} // namespace burnish
