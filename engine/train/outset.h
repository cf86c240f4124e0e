#pragma once

#include "runs/checkpoint.h"
#include "runs/locked_run.h"
#include "train/channel.h"
#include "train/request.h"

namespace burnish {

// Where a run is written, and what it starts from.
struct Outset {
    std::unique_ptr<LockedRun> run; // With the metrics up to the checkpoint.
    RunRecord record;
    RecipeDraft draft;
    std::optional<Checkpoint> checkpoint;
    bool weightsOnly = false;
    bool isNew = true;
    Dataset knownData;                      // As the run that is resumed last saw it.
    Prediction measured = Prediction::Auto; // What the model's output has shown, if nothing else says.

    ModelSettings model() const {
        ModelSettings settings = draft.model();
        if (measured != Prediction::Auto)
            settings.prediction = measured;
        return settings;
    }

    // The checkpoint's manifest, if training goes on from its step.
    const Manifest* resumed() const { return checkpoint && !weightsOnly ? &checkpoint->manifest : nullptr; }
};

// A run goes on in its own folder only from its newest whole checkpoint. Anything else forks.
Outset findOutset(const TrainRequest& request, Channel& channel);

} // namespace burnish
