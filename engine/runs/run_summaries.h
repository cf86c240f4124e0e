#pragma once

#include "runs/manifest.h"
#include "runs/notes.h"

// Summaries of runs and their checkpoints. Reads manifests, but no tensors.
namespace burnish {

struct CheckpointSummary {
    fs::path folder;
    int format = 0;
    std::string runId;
    int64_t step = 0;
    int64_t totalSteps = 0;
    double epochs = 0;
    double loss = 0;
    std::optional<Validation> validation;
    bool holdsOut = false;
    bool changed = true;
    uint64_t bytes = 0;
    int64_t savedAt = 0;
    bool adaptersOnly = false;
    int64_t rank = 0;  // The highest among its adapters.
    bool best = false; // By the validation loss on held-out images.
    Notes notes;
    std::optional<double> likeness; // Its samples' mean, and their highest nearness. Only from listRuns().
    std::optional<double> nearness;
    fs::path exportFile;        // The one in the run's `exports`, if it is there.
    std::string recommendation; // Why listRuns() recommends this one. Empty for the others.
    std::string problem;        // Empty if it is intact.
    bool isNewer = false;       // It is unreadable because a newer Burnish wrote it, not damaged.
    int64_t sampleStep = -1;    // The latest sampled step up to this one; negative if there are none.

    bool hasSamples() const { return sampleStep == step; }
    bool isWhole() const { return problem.empty(); }
};

enum class RunStatus : std::uint8_t { Stopped, Finished, Training, Interrupted, FromNewerBurnish };

struct RunSummary {
    fs::path folder;
    RunRecord record;
    std::string name;
    RunStatus status = RunStatus::Stopped;
    std::vector<CheckpointSummary> checkpoints; // The oldest first.
    bool cannotSave = false;                    // While it is training.
    std::string remoteMachine;

    const CheckpointSummary* newestIntact() const;
    const CheckpointSummary* recommendedOrNewest() const;
};

// Without a verifier, damage is found only in manifests and in the sizes of files.
RunSummary summariseRun(const RunFolder& run, Verifier* verifier = nullptr);
// Throws unless new runs can be made in it.
void requireRunsFolder(const fs::path& folder);

// The runs directly inside `parent`, `others`, and the forks beside those; the newest first. `others` are recorded in
// `parent` for later listings.
std::vector<RunSummary> listRuns(const fs::path& parent, const std::vector<fs::path>& others);

} // namespace burnish
