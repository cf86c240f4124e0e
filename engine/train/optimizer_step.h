#pragma once

#include "runs/step_metrics.h"
#include "train/trained_parameters.h"

// The second half of an optimiser step: clipping and the update.
namespace burnish {

struct UpdateSettings {
    double clip = 0;
    double lrFactor = 1;
    double lossScale = 1;
};

struct UpdateResult {
    std::vector<GroupMetrics> groups; // None if the update was skipped.
    double lrGain = 1;                // The optimiser's own factor on the learning rates, such as Prodigy's.
    at::Tensor losses;                // Those given, on the host.
};

// What an update takes for a moment: copies of one stack's weights, to measure their change, and on a GPU of its state
// too, in case the update is skipped.
uint64_t updateScratchBytes(const TrainedParameters& parameters, const OptimizerSettings& settings, bool isOnCpu);

// Unscales and clips the gradients, and updates each group at its learning rate times `lrFactor`. If a gradient or the
// first of `losses` is not finite, the weights and the optimiser stay untouched. The device decides all that, and is
// waited for once, at the end.
UpdateResult applyGradients(const TrainedParameters& parameters, Optimizer& optimizer, const UpdateSettings& settings,
                            const at::Tensor& losses);

} // namespace burnish
