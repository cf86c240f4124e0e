#pragma once

#include "hub/model_download.h"
#include "nn/weight_placement.h"
#include "runs/checkpoint_lookup.h"

// Downloading, loading and verifying the base model of a checkpoint or a request.
namespace burnish {

class Family;

// Downloads each hub id that is not cached yet, after reporting its licence.
void fetchMissing(const ModelSettings& settings, const Notify& notify, const StageProgress& onProgress);

// Likewise, for those of a resolved recipe that act during `use`.
void fetchFrozenAdapters(const ModelSettings& settings, AdapterUse use, const Notify& notify,
                         const StageProgress& onProgress);

void loadComponents(Family& model, const std::string& stage, const StageProgress& onProgress,
                    const WeightPlacements& placements = {});

// For jobs that run no model but record its prediction type (epsilon or v). If neither its files nor the settings give
// that, it is measured on the CPU, with one layer in memory at a time.
ModelSettings withMeasuredPrediction(ModelSettings settings, const Notify& notify, const StageProgress& onProgress);

// Throws if a checkpoint's base model has moved.
void requireBaseExists(const std::string& base);

// Throws if the base model's fingerprints differ, unless it was `askedFor`: LoRAs are often tried on related models.
void compareBases(const Checkpoint& checkpoint, const Fingerprints& base, bool askedFor, const Notify& notify);

} // namespace burnish
