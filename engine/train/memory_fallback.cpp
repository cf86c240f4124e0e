#include "train/memory_fallback.h"

#include "train/plan_search.h"

namespace burnish {

Fit MemoryFallback::plan(Recipe& recipe, CostModel& costs, const DeviceChoice& device, const Recipe* earlier) {
    m_device = device;
    m_room.ceilings = std::exchange(m_room, Room::on(device)).ceilings;
    m_open = openChoicesOf(recipe, m_room, earlier);
    const Fit fit = planMemory(recipe, costs, m_room, earlier);
    if (device.workers == 1)
        m_plan = recipe;
    return fit;
}

Recipe MemoryFallback::withExactSavingsOpen(MemoryPhase missed) const {
    Recipe recipe = m_plan.value();
    MemorySettings& memory = recipe.memory;
    for (const auto saving : {&MemorySettings::recompute, &MemorySettings::unloadEncoders, &MemorySettings::emaOnHost})
        if (!(m_open.memory.*saving) && memory.*saving == false)
            (memory.*saving).reset();
    if (!m_open.memory.offloadBlocks)
        memory.offloadBlocks.reset();
    if (missed == MemoryPhase::Preview && memory.tileVae == Tiling::Never && m_open.memory.tileVae != Tiling::Never)
        memory.tileVae = Tiling::Previews;
    return recipe;
}

// Each miss costs time, so the next plan saves a good part, and not merely one more block.
std::optional<uint64_t> MemoryFallback::ceilingFor(MemoryPhase missed, const Recipe& open, CostModel& costs) const {
    const uint64_t peak = costs.peakBytes(m_plan.value(), missed);
    const uint64_t least = PlanSearch(costs, m_room).leastBytes(open, missed);
    const uint64_t wanted = std::min(peak - 1 - (peak - costs.overheadBytes()) / 7, Room::on(m_device).bytes);
    return least < peak ? std::optional(std::max(least, wanted)) : std::nullopt;
}

bool MemoryFallback::ruleOutPlan(MemoryPhase missed) {
    if (!m_plan)
        return false;
    CostModel costs(*m_plan, m_room.isOnCpu, 1);
    std::optional<uint64_t> ceiling = ceilingFor(missed, withExactSavingsOpen(missed), costs);
    if (!ceiling)
        ceiling = ceilingFor(missed, m_open, costs);
    if (ceiling)
        m_room.ceilings[missed] = *ceiling;
    m_plan.reset();
    return ceiling.has_value();
}

std::optional<MemoryFallback::Leaner> MemoryFallback::saveMore(MemoryPhase missed) {
    if (!m_plan)
        return std::nullopt;
    CostModel costs(*m_plan, m_room.isOnCpu, 1);
    const Recipe open = withExactSavingsOpen(missed);
    const std::optional<uint64_t> ceiling = ceilingFor(missed, open, costs);
    if (!ceiling)
        return std::nullopt;
    m_room.ceilings = {{missed, *ceiling}};
    MemorySettings memory = PlanSearch(costs, m_room).fastestWithin(UINT64_MAX, open).value().memory;
    memory.offloadBlocks = std::max(memory.offloadBlocks, m_plan->memory.offloadBlocks);
    m_plan->memory = memory;
    return Leaner{memory, placementFor(*m_plan, costs.sketch())};
}

} // namespace burnish
