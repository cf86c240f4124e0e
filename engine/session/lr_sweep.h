#pragma once

#include "recipe/recipe_draft.h"
#include "runs/base_model.h"

namespace burnish {

struct SweepRequest {
    RecipeDraft draft;
    std::string devices; // As for --devices. Only the first is used.
    int64_t steps = 60;
};

// Rates refer to the group with the highest learning rate. The other groups keep their ratio to it.
struct LrSweep {
    struct Point {
        double rate = 0;
        double loss = 0; // val_loss, after the step at that rate.
    };

    double firstLoss = 0;
    std::vector<Point> points;
    std::optional<double> suggestion;         // None if no learning rate has lowered the loss.
    std::map<std::string, double> groupRates; // The suggestion for each group, by name.
    std::string verdict;
};

// The LR range test: trains briefly at a learning rate that rises from far too low to far too high (Smith 2017), and
// keeps nothing of it.
LrSweep sweepLearningRates(const SweepRequest& request, const Notify& notify, const StageProgress& onProgress);

} // namespace burnish
