#pragma once

#include "train/memory/memory_plan.h"

namespace burnish {

// Goes through the plans that a recipe allows: each way to resolve what is `auto` in its `memory`, its `matmul`, its
// `micro_batch` and its optimiser.
class PlanSearch {
public:
    PlanSearch(CostModel& costs, MemoryBudget budget) : m_costs(&costs), m_budget(std::move(budget)) {}

    // The fastest of the least lossy plans that fit `bytes` and the budget's ceilings. But 8-bit matmuls, where they
    // are much faster, come before block swap.
    std::optional<Recipe> fastestWithin(uint64_t bytes, const Recipe& recipe) const;
    // The lowest peak of any plan, over the whole run or in one phase.
    uint64_t minBytes(const Recipe& recipe, std::optional<MemoryPhase> phase = {}) const;

private:
    std::vector<Recipe> plansFor(const Recipe& recipe) const;
    int64_t maxOffloaded(Recipe plan) const;
    std::optional<Recipe> fastestOfLeastLossy(uint64_t bytes, const Recipe& recipe) const;
    bool fits(const Recipe& plan, uint64_t bytes) const;
    bool offloadToFit(Recipe& plan, uint64_t bytes) const;
    void checkpointFewest(Recipe& plan, uint64_t bytes) const;
    double secondsOf(const Recipe& plan) const;

    CostModel* m_costs;
    MemoryBudget m_budget;
};

} // namespace burnish
