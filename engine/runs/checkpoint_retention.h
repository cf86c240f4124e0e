#pragma once

#include "runs/run_summaries.h"

namespace burnish {

// Whether each step with samples gets a checkpoint. Not under `save.keep: N`, where it would evict the scheduled ones.
bool savesWithSamples(const SaveSettings& settings);

// Which checkpoints a run keeps, besides the newest, the best and the pinned.
struct Retention {
    SaveSettings settings;
    int64_t capacity = INT64_MAX; // How many checkpoints fit on the drive, including the existing ones.

    // How many remain after `saves`, of which `sampled` are at steps with samples.
    int64_t keptCount(int64_t saves, int64_t sampled, bool adaptersOnly) const;
};

// `checkpoints` are ordered oldest first. Damaged ones are ignored. The newest, the best, and those with a pin or a
// note are kept.
std::vector<int64_t> surplusSteps(const std::vector<CheckpointSummary>& checkpoints, const Retention& retention);

// Deletes the surplus checkpoints, except any that is being read. Ignores those after `newest`, or of another run.
void prune(const RunFolder& run, const Manifest& newest, const SaveSettings& settings, Verifier& verifier);

} // namespace burnish
