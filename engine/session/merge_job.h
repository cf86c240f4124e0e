#pragma once

#include "runs/base_model.h"

// The commands average, merge, resize and extract.
namespace burnish {

enum class MergeOp : std::uint8_t { Average, Merge, Resize, Extract };

struct MergeRequest {
    MergeOp kind = MergeOp::Average;
    std::vector<std::string> sources; // Runs, checkpoints or external fine-tunes.
    std::vector<double> weights;      // One per source; empty for equal weights.
    int64_t rank = 0;                 // 0 to keep the sources' own.
    int64_t last = 0;    // How many of a run's newest checkpoints to use. 0 means one, or all to average a single run.
    bool useEma = false; // Takes their EMA weights.
    std::string model;   // The base, if it has moved or no source names it.
    fs::path out;        // A new run, or a .safetensors file.
    bool overwrite = false; // Applies only to a file.
};

struct MergeOutcome {
    double kept = 1;    // The fraction of the delta's norm that is retained.
    double minKept = 1; // The lowest fraction of any layer.
    std::string minKeptLayer;
    std::string summary; // For the user: what was written and retained.
};

MergeOutcome runMerge(const MergeRequest& request, const Notify& notify, const StageProgress& onProgress);

} // namespace burnish
