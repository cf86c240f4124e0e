#pragma once

#include "nn/weight_placement.h"
#include "runs/checkpoint.h"

// Having at hand the model that a checkpoint or a request names.
namespace burnish {

class Family;

// It may throw to abandon the work.
using StageProgress = std::function<void(const std::string& stage, int64_t done, int64_t total)>;

// Downloads whatever is named by a hub id and is not on this machine yet, after telling its licence.
void fetchMissing(const ModelSettings& settings, const Notify& notify, const StageProgress& onProgress);

void loadComponents(Family& model, const std::string& stage, const StageProgress& onProgress,
                    const WeightPlacements& placements = {});

// For work that runs no model but records what it predicts. If neither its files nor the settings say, that is measured
// on the CPU, with one layer in memory at a time.
ModelSettings withMeasuredPrediction(ModelSettings settings, const Notify& notify, const StageProgress& onProgress);

// Refuses a checkpoint's base that has moved.
void requireBaseInPlace(const std::string& base);

// Another base is allowed when it was asked for, since adapters are often tried on related models.
void compareBases(const Checkpoint& checkpoint, const Fingerprints& base, bool askedFor, const Notify& notify);

} // namespace burnish
