#pragma once

#include "runs/checkpoint_lookup.h"
#include "runs/locked_run.h"
#include "train/channel.h"
#include "train/train_request.h"

namespace burnish {

// What a run starts from: a recipe alone, the weights of a checkpoint, or all of a checkpoint's state.
struct RunSource {
    RecipeDraft draft;
    std::optional<Checkpoint> checkpoint;
    bool weightsOnly = false;
    Dataset knownData; // The dataset as the checkpoint's run last recorded it.
    std::shared_ptr<const SentDataset> sentDataset;

    // The checkpoint's manifest, if training continues from its step.
    const Manifest* resumed() const { return checkpoint && !weightsOnly ? &checkpoint->manifest : nullptr; }
};

struct OpenedRun {
    std::unique_ptr<LockedRun> folder; // With the metrics up to the checkpoint loaded.
    RunRecord record;
    RunSource source;
    bool isNew = true; // A new run or a fork.
};

// Locks the run's folder and finds its source. A run resumes in its own folder only from its newest intact checkpoint;
// from any other, it forks.
OpenedRun openRun(const TrainRequest& request, Channel& channel);

} // namespace burnish
