#pragma once

#include "formats/safetensors.h"

#include <optional>

namespace burnish {

// The state of torch.optim.Adam or AdamW.
struct SavedOptimizer {
    struct Moments {
        LazyTensor mean;       // exp_avg
        LazyTensor meanSquare; // exp_avg_sq
        int64_t steps = 0;
    };

    struct Group {
        double rate = 0; // At its peak: initial_lr, or else lr.
        double currentRate = 0;
        double beta1 = 0.9;
        double beta2 = 0.999;
        double epsilon = 1e-8;
        double weightDecay = 0;
        bool isDecayDecoupled = true;     // AdamW's. False if the file states Adam's L2 penalty.
        std::vector<std::string> tensors; // Those that have moments.
    };

    int64_t states = 0;                     // How many parameters the file has any state for.
    std::map<std::string, Moments> moments; // By the names of TensorFile::weights. Empty unless all match.
    std::vector<Group> groups;
    std::string ambiguity;         // Why the moments do not match, as a clause.
    int64_t unmatchedStates = 0;   // How many states have the shape of no weight in the file.
    bool isMatchedByOrder = false; // No parameter names, so moments of equal shape may be swapped.
};

// Of a torch.optim.lr_scheduler.
struct SavedLrScheduler {
    int64_t stepsDone = 0;
    std::optional<int64_t> cosineSteps; // T_max, if it is a CosineAnnealingLR that ends at 0.
};

// Of a torch.amp.GradScaler that was enabled.
struct SavedGradScaler {
    double scale = 1;
    int64_t goodSteps = 0;
};

// A safetensors, GGUF or torch.save file, detected from its content. Nothing in it is executed.
struct TensorFile {
    TensorFile() = default;
    explicit TensorFile(const fs::path& file);

    fs::path path;
    LazyTensors weights;  // The state dict, wherever it lies, without `module.` and `_orig_mod.`. It may be empty.
    LazyTensors averages; // EMA weights, under the names of the weights that they follow.
    Metadata metadata;    // Of a torch.save file, the top-level strings and numbers, such as `global_step`.
    std::optional<SavedOptimizer> optimizer;
    std::optional<SavedLrScheduler> schedule;
    std::optional<SavedGradScaler> scaler;
    std::vector<std::string> notes; // Sentences on what was skipped.
};

} // namespace burnish
