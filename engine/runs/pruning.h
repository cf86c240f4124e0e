#pragma once

#include "runs/catalogue.h"

namespace burnish {

// Whether a step with samples gets a checkpoint. One under `save.keep: N` would push out those that were asked for.
bool savesWithSamples(const SaveSettings& settings);

// What a run keeps of its checkpoints, besides the newest, the best and the pinned.
struct Retention {
    SaveSettings settings;
    int64_t capacity = INT64_MAX; // How many checkpoints its drive would hold, with those that it has.

    // Of a run that makes `saves`, `sampled` of them at steps with samples.
    int64_t keptOf(int64_t saves, int64_t sampled, bool adaptersOnly) const;
};

// The steps that can go, of checkpoints ordered oldest first. Damaged ones neither count nor go. Nor do the newest,
// the best, and those with a pin or a note.
std::vector<int64_t> surplusSteps(const std::vector<CheckpointSummary>& checkpoints, const Retention& retention);

// Removes those, except any that is being read. Any after `newest`, or of another run, do not count.
void prune(const RunFolder& run, const Manifest& newest, const SaveSettings& settings, Verifier& verifier);

} // namespace burnish
