#pragma once

#include "data/dataset.h"
#include "optim/lr_schedule.h"
#include "train/memory/memory_plan.h"
#include "train/run_source.h"

namespace burnish {

// Everything that is decided about a run before any weight is read. A plan is never changed: when memory runs out, the
// run takes a new one (memory_fallback.h).
struct RunPlan {
    Recipe recipe; // With every `auto` resolved.
    DeviceChoice device;
    NumericsFingerprint numerics;

    std::shared_ptr<const Dataset> dataset = std::make_shared<Dataset>();
    int64_t itemsPerEpoch = 0;
    std::string orderFingerprint;
    int64_t startStep = 0; // The steps that the source has already made.
    Position startPosition;
    LrSchedule schedule;

    MemoryBudget budget;
    MemoryPlan memory;
    PlacementPlan placement;
    Recipe openChoices; // The recipe with `auto` for each setting that a fallback may change.
    Shapes trainedShapes;

    // Only for a forecast.
    OverheadCosts overheadCosts;
    std::optional<StepCost> otherMatmulCost; // With 8-bit matmuls if the plan has none, and else without.

    bool hasStepsLeft() const { return startStep < schedule.totalSteps; }
    // Whether an earlier plan ran out of memory before the first step.
    bool isFallback() const { return !budget.ceilings.empty(); }
};

struct PlanOptions {
    DeviceChoice device;
    std::optional<uint64_t> vramBytes; // Plans for an empty GPU of this size that has bf16, in place of `device`.
    bool skipsDataset = false;         // For a forecast: the dataset and the schedule are left empty.
    MemoryCeilings ceilings;           // Set after a plan has run out of memory.
    LargestExample largestExample;     // For a forecast, in place of the dataset's.
};

// `model` is open but not loaded. The cheap checks come first, so that a mistake is found at once. It writes nothing
// but missing regularisation images. Throws NoPlanFits if there is too little memory.
RunPlan planRun(const RunSource& source, const Family& model, const PlanOptions& options, Channel& channel);

// The first stage of planRun: the draft over the model's preset, validated, with its resolution, buckets, precision and
// determinism resolved.
Recipe settleRecipe(const RecipeDraft& draft, const Family& model);

// The second stage: the run's length and learning-rate schedule. Resolves the recipe's warm-up.
LrSchedule planSchedule(Recipe& recipe, int64_t itemsPerEpoch, const Manifest* resumed = nullptr, Position start = {});

// Refuses more references to one image or prompt than the model takes.
void requireReferencesFit(const Recipe& recipe, const Dataset& dataset, int64_t maxReferences);

// Refuses an embedding whose token no caption holds.
void requireTokensInCaptions(const Recipe& recipe, const Dataset& dataset);

} // namespace burnish
