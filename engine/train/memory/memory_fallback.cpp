#include "train/memory/memory_fallback.h"

#include "train/memory/plan_search.h"

namespace burnish {
namespace {

Recipe recipeWithTiledSamples(const RunPlan& plan) {
    Recipe recipe = plan.recipe;
    if (recipe.memory.tileVae == Tiling::Never && plan.openChoices.memory.tileVae != Tiling::Never)
        recipe.memory.tileVae = Tiling::Previews;
    return recipe;
}

// Resets to `auto` each lossless saving that is off and that `open` leaves to the planner.
Recipe reopenExactSavings(Recipe recipe, const MemorySettings& open) {
    MemorySettings& memory = recipe.memory;
    for (const auto saving : {&MemorySettings::recompute, &MemorySettings::unloadEncoders, &MemorySettings::emaOnHost})
        if (!(open.*saving) && memory.*saving == false)
            (memory.*saving).reset();
    if (!open.recompute && !open.recomputeBlocks && (!memory.recompute || memory.recomputeBlocks > 0)) {
        memory.recompute.reset();
        memory.recomputeBlocks.reset();
    }
    if (!open.offloadBlocks)
        memory.offloadBlocks.reset();
    return recipe;
}

// The memory ceiling for the next plan, if `open` allows a leaner one. Each failure costs time, so it cuts at least a
// seventh, and not merely one more block.
std::optional<uint64_t> nextCeiling(const RunPlan& plan, MemoryPhase phase, const Recipe& open, CostModel& costs) {
    costs.limitEncoding(plan.budget.limitOf(MemoryPhase::Encoding, plan.memory.availableBytes));
    const uint64_t peak = costs.peakBytes(plan.recipe, phase);
    costs.limitEncoding(0);
    const uint64_t leanestBytes = PlanSearch(costs, plan.budget).minBytes(open, phase);
    const uint64_t wanted =
        std::min(peak - 1 - (peak - costs.overheadBytes()) / 7, MemoryBudget::on(plan.device).bytes);
    return leanestBytes < peak ? std::optional(std::max(leanestBytes, wanted)) : std::nullopt;
}

} // namespace

bool canFallBack(const RunPlan& plan, const Error& error) {
    return plan.device.workers == 1 &&
           error.kind() == (plan.budget.isOnCpu ? ErrorKind::OutOfHostMemory : ErrorKind::OutOfGpuMemory);
}

std::optional<MemoryCeilings> lowerCeilings(const RunPlan& plan, MemoryPhase failedPhase) {
    CostModel costs(plan.recipe, plan.budget.isOnCpu, 1);
    const Recipe tiled = recipeWithTiledSamples(plan);
    const Recipe exact = reopenExactSavings(tiled, plan.openChoices.memory);
    Recipe accumulated = exact;
    accumulated.microBatch = plan.openChoices.microBatch;
    for (const Recipe& open : {tiled, exact, accumulated, plan.openChoices}) { // Least harmful first.
        if (const std::optional<uint64_t> ceiling = nextCeiling(plan, failedPhase, open, costs)) {
            MemoryCeilings ceilings = plan.budget.ceilings;
            ceilings[failedPhase] = *ceiling;
            return ceilings;
        }
    }
    return std::nullopt;
}

std::optional<RunPlan> withLeanerSteps(const RunPlan& plan) {
    CostModel costs(plan.recipe, plan.budget.isOnCpu, 1);
    const Recipe open = reopenExactSavings(plan.recipe, plan.openChoices.memory);
    const std::optional<uint64_t> ceiling = nextCeiling(plan, MemoryPhase::Step, open, costs);
    if (!ceiling)
        return std::nullopt;
    RunPlan leaner = plan;
    leaner.budget.ceilings = {{MemoryPhase::Step, *ceiling}};
    MemorySettings& memory = leaner.recipe.memory;
    memory = PlanSearch(costs, leaner.budget).fastestWithin(UINT64_MAX, open).value().memory;
    memory.offloadBlocks = std::max(memory.offloadBlocks, plan.recipe.memory.offloadBlocks);
    leaner.placement = placementFor(leaner.recipe, costs.metaModel());
    return leaner;
}

std::optional<RunPlan> withTiledSamples(const RunPlan& plan) {
    RunPlan tiled = plan;
    tiled.recipe = recipeWithTiledSamples(plan);
    return tiled.recipe.memory == plan.recipe.memory ? std::nullopt : std::optional(std::move(tiled));
}

} // namespace burnish
