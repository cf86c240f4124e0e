#pragma once

#include "adapters/low_rank.h"
#include "models/weight_delta.h"
#include "runs/base_model.h"

// Averaging, merging, resizing and extracting LoRAs and other weight deltas.
namespace burnish {

struct WeightedDelta {
    WeightDelta delta;
    double weight = 1;
};

struct MergeOptions {
    int64_t rank = 0;           // The result's maximum rank; 0 to keep the sources' ranks.
    bool isAverage = false;     // The result has one source's rank, not the sum of their ranks.
    bool extracts = false;      // Extracts LoRAs from full fine-tuned weights.
    bool averagesParts = false; // Averages DoRA, LoHa and LoKr tensors directly. Valid only within one run.
};

struct MergeResult {
    WeightDelta delta;
    std::map<std::string, RetainedNorm> kept; // By tensor of the base.
    std::vector<std::string> leftOut;         // Changed tensors that no adapter can hold.

    RetainedNorm totalRetained() const;
};

// The weighted sum of what the sources change in the model, which must be loaded. Adapters are summed by their effects,
// since the up and down matrices of two runs are unrelated. Embeddings are averaged among the sources that have
// them.
MergeResult mergeDeltas(const std::vector<WeightedDelta>& sources, const MergeOptions& options, const Family& model,
                        const StageProgress& onProgress);

} // namespace burnish
