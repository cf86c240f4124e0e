#pragma once

#include "runs/saved_state.h"
#include "train/loaded_model.h"

namespace burnish {

// How far a run has come: the part of its state that holds no tensor.
struct TrainProgress {
    int64_t step = 0;
    Position position;                     // In the data order.
    bool weightsChanged = false;           // By any update of the run.
    std::vector<Manifest::Change> changes; // To the settings, the data and the numerics, by resumes and fallbacks.
    bool hasNewData = false;               // The next step's metrics are not comparable with the earlier ones.
    std::optional<Validation> validation;  // Of this step, once it is measured.
    std::optional<std::vector<std::string>> plainLayers; // Once 8-bit matmuls have been checked.
};

// What a checkpoint saves and a resume restores.
struct TrainState {
    TrainProgress progress;
    SavedState tensors; // The trained weights, the optimiser's state and the EMA.
    std::optional<LossScaler> scaler;
};

// Waits until all of the model is read and checked, and refuses to resume on another one.
void checkBaseModel(const RunSource& source, const RunPlan& plan, const Family& model, Channel& channel);

// Loads the source's checkpoint, if any, into the model. Refuses changes that a resume cannot apply. It reports the
// others, and asks for confirmation if the run is interactive, except under a fallback plan, when it already has.
TrainState restoreState(const OpenedRun& run, const RunPlan& plan, const LoadedModel& model,
                        const TrainRequest& request, Channel& channel);

} // namespace burnish
