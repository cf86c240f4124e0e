#pragma once

#include "train/memory/memory_plan.h"

namespace burnish {

// Plans a run's memory, and finds the next leaner plan whenever it runs out all the same. It changes only what the
// first plan was free to choose. A run on several devices has no fallback, since its workers would all have to take it.
class MemoryFallback {
public:
    struct Leaner {
        MemorySettings memory;
        PlacementPlan placement;
    };

    // As planMemory does, by what is free now, and below the plans that have been ruled out.
    MemoryPlan plan(Recipe& recipe, CostModel& costs, const DeviceChoice& device, const Recipe* earlier);
    // Whether this is a shortage of the memory that the plan is for. On a GPU, a leaner plan takes more of the host.
    bool answers(const Error& error) const;

    // Before step 1. Says whether a leaner plan is left for the next plan() to take.
    bool ruleOutPlan(MemoryPhase missed);
    bool hasMissed() const { return !m_room.ceilings.empty(); }

    // From step 1 on, when only savings that keep the numbers will do. Nothing if all of them are taken.
    std::optional<Leaner> leanerSteps();
    // Previews get only this, since the other savings would slow every step. False if it cannot be had.
    bool tilePreviews();

private:
    Recipe withPreviewsTiled() const;
    Recipe withExactSavingsOpen(Recipe recipe) const;
    // What a leaner plan should stay under, if `open` allows any.
    std::optional<uint64_t> ceilingFor(MemoryPhase missed, const Recipe& open, CostModel& costs) const;

    DeviceChoice m_device;
    MemoryBudget m_room;
    Recipe m_open;
    std::optional<Recipe> m_plan;
};

} // namespace burnish
