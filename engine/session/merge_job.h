#pragma once

#include "runs/base_model.h"

// The commands average, merge, resize and extract.
namespace burnish {

enum class MergeOp : std::uint8_t { Average, Merge, Resize, Extract };

struct MergeRequest {
    MergeOp kind = MergeOp::Average;
    std::vector<std::string> sources; // Runs, checkpoints or fine-tunes from elsewhere.
    std::vector<double> weights;      // One for each, or none for equal ones.
    int64_t rank = 0;                 // 0 to keep the sources' own.
    int64_t last = 0; // A run stands for this many of its newest checkpoints; 0 is one, or all if it is averaged alone.
    bool useEma = false;    // Takes their EMA weights.
    std::string model;      // The base, if it has moved or no source names it.
    fs::path out;           // A new run, or a .safetensors file.
    bool overwrite = false; // A file.
};

struct MergeOutcome {
    double kept = 1;    // The share of the change's norm.
    double minKept = 1; // In any one layer.
    std::string minKeptLayer;
    std::string summary; // Sentences on that, and on what was written.
};

MergeOutcome runMerge(const MergeRequest& request, const Notify& notify, const StageProgress& onProgress);

} // namespace burnish
