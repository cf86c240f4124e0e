#include "runs/run_summaries.h"

#include "core/error.h"
#include "core/text.h"
#include "runs/format_version.h"
#include "runs/recommendation.h"
#include "runs/run_lock.h"
#include "runs/samples.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

namespace burnish {
namespace {

CheckpointSummary summarise(int64_t step, const fs::path& folder, Verifier* verifier) {
    CheckpointSummary summary{.folder = folder, .step = step, .notes = readNotes(folder)};
    try {
        const Manifest manifest = readManifest(folder);
        summary.format = manifest.format;
        summary.runId = manifest.runId;
        summary.totalSteps = manifest.totalSteps;
        summary.epochs = manifest.epochs();
        summary.loss = manifest.loss;
        summary.validation = manifest.validation;
        summary.holdsOut = manifest.holdsOut;
        summary.changed = manifest.changed;
        summary.bytes = manifest.totalBytes();
        summary.savedAt = manifest.savedAt;
        summary.adaptersOnly = manifest.adaptersOnly;
        for (const auto& [layer, adapter] : manifest.adapters)
            summary.rank = std::max(summary.rank, adapter.rank);
        if (verifier != nullptr)
            verifier->verify(folder, manifest);
    } catch (const Error& error) {
        summary.isNewer = dynamic_cast<const NewerFormat*>(&error) != nullptr;
        summary.problem = summary.isNewer ? error.withRemedy() : error.problem();
        summary.bytes = bytesInFolder(folder);
    }
    return summary;
}

// Training loss is lowest where the images are memorised, so only validation losses count, on the newest held-out set.
void markBest(std::vector<CheckpointSummary>& checkpoints) {
    std::optional<uint32_t> set;
    for (const CheckpointSummary& each : checkpoints)
        if (each.isWhole() && each.holdsOut && each.validation)
            set = each.validation->set;
    const auto scoreOf = [&](const CheckpointSummary& each) -> double {
        const bool counts = each.isWhole() && each.changed && each.validation && each.validation->set == set;
        return counts ? each.validation->loss : INFINITY;
    };
    if (const auto best = std::ranges::min_element(checkpoints, {}, scoreOf); best != checkpoints.end())
        best->best = std::isfinite(scoreOf(*best));
}

RunSummary withScores(RunSummary run) {
    const ScoreHistory history = readScoreHistory({run.folder});
    const std::optional<Recommendation> recommended = recommendCheckpoint({run.folder}, history);
    for (CheckpointSummary& checkpoint : run.checkpoints) {
        if (recommended && checkpoint.step == recommended->step)
            checkpoint.recommendation = recommended->reason;
        if (const auto round = history.find(checkpoint.step); round != history.end()) {
            checkpoint.likeness = meanOf(round->second).likeness;
            checkpoint.nearness = highestNearness(round->second);
        }
    }
    return run;
}

// A damaged run.json must not hide the checkpoints.
RunRecord readRecordOrEmpty(const RunFolder& run) {
    try {
        return run.readRecord();
    } catch (const Error&) {
        return {};
    }
}

RunStatus idleStatus(const RunSummary& summary) {
    if (isFromNewerBurnish({summary.folder}))
        return RunStatus::FromNewerBurnish;
    if (const CheckpointSummary* newest = summary.newestIntact();
        newest != nullptr && newest->step == summary.record.totalSteps)
        return RunStatus::Finished;
    return wasInterrupted({summary.folder}) ? RunStatus::Interrupted : RunStatus::Stopped;
}

// One path per line. Missing ones stay, since a drive may only be unplugged.
std::set<fs::path> recordExternalRuns(const fs::path& parent, const std::vector<fs::path>& others) {
    const fs::path list = parent / "elsewhere.txt";
    std::set<fs::path> known;
    if (isFile(list))
        std::ranges::copy(split(readFile(list, UINT32_MAX), '\n'), std::inserter(known, known.end()));
    known.erase("");
    const size_t before = known.size();
    known.insert(others.begin(), others.end());
    try {
        if (known.size() > before) {
            createFolder(parent);
            writeDurably(list, join(known, "\n") + "\n");
        }
    } catch (const Error&) {
        return known; // A full disk must not hide the runs.
    }
    return known;
}

void addForksBeside(const fs::path& run, std::set<fs::path>& folders) {
    const std::string id = readRecordOrEmpty({run}).id;
    for (const fs::path& other : entriesOf(run.parent_path()))
        if (isRun(other))
            if (const auto parent = readRecordOrEmpty({other}).parent;
                parent && parent->runId == id && folders.insert(other).second)
                addForksBeside(other, folders);
}

} // namespace

const CheckpointSummary* RunSummary::newestIntact() const {
    for (const CheckpointSummary& checkpoint : checkpoints | std::views::reverse)
        if (checkpoint.isWhole())
            return &checkpoint;
    return nullptr;
}

const CheckpointSummary* RunSummary::recommendedOrNewest() const {
    const auto found = std::ranges::find_if(
        checkpoints, [](const CheckpointSummary& each) { return each.isWhole() && !each.recommendation.empty(); });
    return found != checkpoints.end() ? &*found : newestIntact();
}

RunSummary summariseRun(const RunFolder& run, Verifier* verifier) {
    RunSummary summary{run.root, readRecordOrEmpty(run), run.name()};
    const auto samples = run.sampleFolders();
    for (const auto& [step, folder] : run.checkpoints()) {
        CheckpointSummary checkpoint = summarise(step, folder, verifier);
        if (const auto later = samples.upper_bound(step); later != samples.begin())
            checkpoint.sampleStep = std::prev(later)->first;
        if (const fs::path exported = run.exportOf(step); isFile(exported))
            checkpoint.exportFile = exported;
        if (checkpoint.isWhole() || isFolder(folder)) // It may have been pruned while it was read.
            summary.checkpoints.push_back(std::move(checkpoint));
    }
    markBest(summary.checkpoints);
    const auto holder = holderOf(run);
    summary.status = holder ? RunStatus::Training : idleStatus(summary);
    summary.remoteMachine = run.remoteMachine();
    summary.cannotSave = holder && !holder->saveError.empty();
    return summary;
}

void requireRunsFolder(const fs::path& folder) {
    const std::string remedy = "Choose another folder for the runs.";
    if (!isFolder(folder) || !isWritable(folder))
        throw badInput(concat(folder, " is not a folder that you may write to."), remedy);
    if (const fs::path run = enclosingRun(folder); !run.empty())
        throw badInput(concat(run, " is a run, and cannot hold others."), remedy);
}

std::vector<RunSummary> listRuns(const fs::path& parent, const std::vector<fs::path>& others) {
    const std::set<fs::path> elsewhere = recordExternalRuns(parent, others);
    std::set<fs::path> folders = elsewhere;
    std::ranges::copy(entriesOf(parent), std::inserter(folders, folders.end()));
    for (const fs::path& run : elsewhere)
        addForksBeside(run, folders);

    std::vector<RunSummary> runs;
    for (const fs::path& folder : folders)
        if (isRun(folder))
            runs.push_back(withScores(summariseRun({folder})));
    std::ranges::sort(runs, std::greater(),
                      [](const RunSummary& run) { return std::tie(run.record.startedAt, run.folder); });
    return runs;
}

} // namespace burnish
