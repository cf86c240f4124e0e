#pragma once

#include "compute/device.h"
#include "compute/device_memory.h"
#include "core/error.h"
#include "train/memory/cost_model.h"

namespace burnish {

// What one worker has to work with.
struct MemoryBudget {
    uint64_t bytes = 0;
    bool isOnCpu = true;
    int workers = 1;
    uint64_t hostBytes = UINT64_MAX;          // For what a GPU offloads.
    uint64_t othersBytes = 0;                 // What other programs hold of a GPU.
    std::map<MemoryPhase, uint64_t> ceilings; // Below the forecasts that have run out.

    // By what is free now, on the fullest of the devices.
    static MemoryBudget on(const DeviceChoice& choice);
    static MemoryBudget ofGpu(const DeviceMemory& memory);
};

// How a settled recipe fits.
struct MemoryPlan {
    uint64_t peakBytes = 0;
    uint64_t roomBytes = 0;
    uint64_t stateBytes = 0; // Of the peak, the optimiser's and the moving average's.

    // Then the forecast alone is not to be trusted.
    bool isClose() const { return peakBytes > roomBytes / 100 * 85; }
};

// Bad input, which says what would fit.
struct NoPlanFits : Error {
    NoPlanFits(Error refusal, MemoryPlan fit) : Error(std::move(refusal)), leanest(fit) {}

    MemoryPlan leanest;
};

// Settles whichever of `memory`, `micro_batch` and `optimizer.name` are `auto`. Of the plans that fit the room and the
// budget, it takes the fastest among those that change the numbers least. No timing has a say in that. A run that
// resumes from an `earlier` recipe keeps its plan while that fits, and otherwise keeps its numbers.
MemoryPlan planMemory(Recipe& recipe, CostModel& costs, const MemoryBudget& room, const Recipe* earlier = nullptr);

// The recipe, with `auto` for each setting that planMemory is free to choose.
Recipe openChoicesOf(const Recipe& recipe, const MemoryBudget& room, const Recipe* earlier);

// Loads all of a model that is only to draw, within the device's memory and the recipe's budget.
void loadForInference(Family& model, const Recipe& recipe, const std::vector<WeightDelta>& deltas,
                      const DeviceChoice& choice);

// The arena's budget, which is none unless the recipe states one for a CPU.
uint64_t hostBudgetOf(const Recipe& recipe, at::Device device);

} // namespace burnish
