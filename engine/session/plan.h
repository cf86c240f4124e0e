#pragma once

#include "core/error.h"
#include "session/dry_run.h"
#include "train/rate_schedule.h"

namespace burnish {

struct LayerFacts {
    std::string name;
    int64_t values = 0;
    std::vector<int64_t> adaptableShape; // Of its weight; empty if it cannot take an adapter.

    bool operator==(const LayerFacts&) const = default;
};

// What a draft would train, as far as the model's configs tell.
struct ModelPlan {
    Recipe defaults;
    std::vector<LayerFacts> layers;
    std::set<std::string> idleKeys;
    bool takesWords = false;
    std::optional<Error> problem; // Why the run would be refused. What follows is then empty.
    ResolvedRecipe resolved;
    int64_t trainedValues = 0;
    uint64_t checkpointBytes = 0;
};

// Throws only if the model cannot be opened. Reads no weights.
ModelPlan planModel(const RecipeDraft& draft);

// What a run would take of the devices.
struct RunForecast {
    uint64_t peakBytes = 0;
    uint64_t roomBytes = 0;
    double stepSeconds = 0;
    std::string savings; // These two are sentences, or empty. Only the second kind of saving changes the numbers.
    std::string losses;
    uint64_t checkpointBytes = 0; // With the optimiser that fits.
};

// Refuses a run that cannot fit, as the trainer would. `devices` is as for --devices.
RunForecast forecastRun(const RecipeDraft& draft, const std::string& devices);

// How long a run would be on these pictures.
struct LengthPlan {
    int64_t itemsPerEpoch = 0; // Without those that are held out.
    double epochs = 0;
    RateSchedule schedule;
};

// Refuses what the trainer would.
LengthPlan planLength(Recipe recipe, const Dataset& dataset);

} // namespace burnish
