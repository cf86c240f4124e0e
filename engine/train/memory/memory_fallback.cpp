#include "train/memory/memory_fallback.h"

#include "train/memory/plan_search.h"

namespace burnish {

MemoryPlan MemoryFallback::plan(Recipe& recipe, CostModel& costs, const DeviceChoice& device, const Recipe* earlier) {
    m_device = device;
    m_room.ceilings = std::exchange(m_room, MemoryBudget::on(device)).ceilings;
    m_open = openChoicesOf(recipe, m_room, earlier);
    const MemoryPlan fit = planMemory(recipe, costs, m_room, earlier);
    if (device.workers == 1)
        m_plan = recipe;
    return fit;
}

bool MemoryFallback::answers(const Error& error) const {
    return m_plan && error.kind() == (m_room.isOnCpu ? ErrorKind::OutOfHostMemory : ErrorKind::OutOfGpuMemory);
}

Recipe MemoryFallback::withPreviewsTiled() const {
    Recipe recipe = m_plan.value();
    if (recipe.memory.tileVae == Tiling::Never && m_open.memory.tileVae != Tiling::Never)
        recipe.memory.tileVae = Tiling::Previews;
    return recipe;
}

Recipe MemoryFallback::withExactSavingsOpen(Recipe recipe) const {
    MemorySettings& memory = recipe.memory;
    for (const auto saving : {&MemorySettings::recompute, &MemorySettings::unloadEncoders, &MemorySettings::emaOnHost})
        if (!(m_open.memory.*saving) && memory.*saving == false)
            (memory.*saving).reset();
    if (!m_open.memory.offloadBlocks)
        memory.offloadBlocks.reset();
    return recipe;
}

// Each miss costs time, so the next plan saves a good part, and not merely one more block.
std::optional<uint64_t> MemoryFallback::ceilingFor(MemoryPhase missed, const Recipe& open, CostModel& costs) const {
    const uint64_t peak = costs.peakBytes(m_plan.value(), missed);
    const uint64_t least = PlanSearch(costs, m_room).leastBytes(open, missed);
    const uint64_t wanted = std::min(peak - 1 - (peak - costs.overheadBytes()) / 7, MemoryBudget::on(m_device).bytes);
    return least < peak ? std::optional(std::max(least, wanted)) : std::nullopt;
}

bool MemoryFallback::ruleOutPlan(MemoryPhase missed) {
    CostModel costs(m_plan.value(), m_room.isOnCpu, 1);
    const Recipe tiled = withPreviewsTiled();
    const Recipe exact = withExactSavingsOpen(tiled);
    Recipe split = exact;
    split.microBatch = m_open.microBatch;
    for (const Recipe& open : {tiled, exact, split, m_open}) { // The least harmful that helps at all.
        if (const std::optional<uint64_t> ceiling = ceilingFor(missed, open, costs)) {
            m_room.ceilings[missed] = *ceiling;
            m_plan.reset();
            return true;
        }
    }
    return false;
}

std::optional<MemoryFallback::Leaner> MemoryFallback::leanerSteps() {
    CostModel costs(m_plan.value(), m_room.isOnCpu, 1);
    const Recipe open = withExactSavingsOpen(*m_plan);
    const std::optional<uint64_t> ceiling = ceilingFor(MemoryPhase::Step, open, costs);
    if (!ceiling)
        return std::nullopt;
    m_room.ceilings = {{MemoryPhase::Step, *ceiling}};
    MemorySettings memory = PlanSearch(costs, m_room).fastestWithin(UINT64_MAX, open).value().memory;
    memory.offloadBlocks = std::max(memory.offloadBlocks, m_plan->memory.offloadBlocks);
    m_plan->memory = memory;
    return Leaner{memory, placementFor(*m_plan, costs.metaModel())};
}

bool MemoryFallback::tilePreviews() {
    const Tiling tiling = withPreviewsTiled().memory.tileVae;
    return std::exchange(m_plan.value().memory.tileVae, tiling) != tiling;
}

} // namespace burnish
