#pragma once

#include "compute/device.h"
#include "compute/vram_budget.h"
#include "core/error.h"
#include "train/memory/cost_model.h"

namespace burnish {

// For each phase that has run out of memory, a limit below the failed plan's estimate.
using MemoryCeilings = std::map<MemoryPhase, uint64_t>;

// The memory that one worker may use.
struct MemoryBudget {
    uint64_t bytes = 0;
    bool isOnCpu = true;
    int workers = 1;
    uint64_t hostBytes = UINT64_MAX; // The RAM for block swap.
    uint64_t othersBytes = 0;        // The VRAM that other programs hold.
    MemoryCeilings ceilings;
    std::set<Matmul> fastMatmuls; // Those of 8 bits that the device has instructions for.

    uint64_t limitOf(MemoryPhase phase, uint64_t availableBytes) const {
        return ceilings.contains(phase) ? std::min(availableBytes, ceilings.at(phase)) : availableBytes;
    }

    // From the memory that is free now, on the fullest of the devices.
    static MemoryBudget on(const DeviceChoice& choice);
    static MemoryBudget ofGpu(const DeviceMemory& memory);
};

// The memory and time estimates of a resolved recipe.
struct MemoryPlan {
    uint64_t peakBytes = 0;
    uint64_t availableBytes = 0;
    uint64_t stateBytes = 0; // The optimiser state and the EMA, which are part of the peak.
    uint64_t hostBytes = 0;  // The RAM that block swap takes.
    StepCost stepCost;
    uint64_t graphBytes = 0;    // What CUDA graphs may add to the peak, or 0 if there is no room for them.
    uint64_t streamedBytes = 0; // Of the text encoders: see placementFor.

    // Too near the limit to trust the estimate.
    bool isTight() const { return peakBytes > availableBytes / 100 * 85; }
};

// Bad input, which says what would fit.
struct NoPlanFits : Error {
    NoPlanFits(Error refusal, MemoryPlan fit, Recipe asked)
        : Error(std::move(refusal)), leanest(fit), recipe(std::move(asked)) {}

    MemoryPlan leanest;
    Recipe recipe;
};

// Resolves whichever of `memory`, `matmul`, `micro_batch` and `optimizer.name` are `auto`. Of the plans that fit
// `budget` and `memory.budget`, it takes the fastest of the least lossy, by estimate and never by measured time. A run
// that resumes from an `earlier` recipe keeps its plan while that fits, and otherwise adds no lossy saving.
MemoryPlan planMemory(Recipe& recipe, CostModel& costs, const MemoryBudget& budget, const Recipe* earlier = nullptr);

// The recipe, with `auto` for each setting that planMemory is free to choose.
Recipe openChoicesOf(const Recipe& recipe, const MemoryBudget& budget, const Recipe* earlier);

// Loads all of a model that is only used for inference, within the device's memory and the recipe's budget.
void loadForInference(Family& model, const Recipe& recipe, const std::vector<WeightDelta>& deltas,
                      const DeviceChoice& choice);

// The arena's budget, which is none unless the recipe states one for a CPU.
uint64_t hostBudgetOf(const Recipe& recipe, at::Device device);

} // namespace burnish
