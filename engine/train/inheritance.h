#pragma once

#include "runs/saved_state.h"
#include "train/preparation.h"

namespace burnish {

// What a run takes over from its checkpoint.
struct Inheritance {
    SavedState state;
    std::optional<LossScaler> scaler;
    std::vector<Manifest::Change> changes; // Those of earlier resumes, and of this one.
    std::shared_ptr<File> readLock;        // Keeps the checkpoint from being pruned until the run has one of its own.
    bool changed = false;                  // As in the manifest.
    bool newData = false;                  // As in the metrics.
};

// Puts the checkpoint into the model. Refuses what cannot apply, lists what can, and asks if the run is attended.
// A retry with a leaner plan does not show the changes, or ask about them, a second time.
Inheritance inherit(const Outset& outset, const PreparedRun& run, const TrainRequest& request, Channel& channel,
                    bool isRetry);

} // namespace burnish
