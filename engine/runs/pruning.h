#pragma once

#include "runs/catalogue.h"

namespace burnish {

// How many checkpoints `save.keep` allows, besides the best and the pinned; 0 is all.
int64_t keptAtMost(const AutoNumber& keep, bool adaptersOnly);

// The steps that can go, of checkpoints ordered oldest first. Damaged ones neither count nor go. Nor do the newest,
// the best, and those with a pin or a note.
std::vector<int64_t> surplusSteps(const std::vector<CheckpointSummary>& checkpoints, const AutoNumber& keep);

// Removes those, except any that is being read. Any after `newestStep` are not this trainer's, and do not count.
void prune(const RunFolder& run, int64_t newestStep, const AutoNumber& keep, Verifier& verifier);

} // namespace burnish
