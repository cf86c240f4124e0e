#include "train/memory/memory_plan.h"

#include "compute/arena.h"
#include "train/memory/memory_advice.h"
#include "train/memory/plan_search.h"

namespace burnish {
namespace {

constexpr uint64_t activationsOfDrawing = 5UL << 30U; // The VAE takes most, at 1024 px.

// What a resume may fall back on, in order. A setting that it has changed itself stays. Another micro-batch changes the
// last bits, so other programs' passing use of a machine's memory is no reason for one.
std::vector<Recipe> fallbacksOf(const Recipe& recipe, const Recipe& earlier, const MemoryBudget& room) {
    std::vector fallbacks{recipe};
    Recipe open = recipe;
    const auto reopen = [](auto& setting, const auto& before) {
        if (setting == before)
            setting.reset();
    };
    reopen(open.memory.recompute, earlier.memory.recompute);
    reopen(open.memory.unloadEncoders, earlier.memory.unloadEncoders);
    reopen(open.memory.emaOnHost, earlier.memory.emaOnHost);
    reopen(open.memory.offloadBlocks, earlier.memory.offloadBlocks);
    fallbacks.push_back(open);
    if (recipe.memory.tileVae == Tiling::Never && earlier.memory.tileVae == Tiling::Never)
        open.memory.tileVae = Tiling::Previews;
    fallbacks.push_back(open);
    if (!room.isOnCpu || recipe.memory.budgetBytes != earlier.memory.budgetBytes)
        reopen(open.microBatch, earlier.microBatch);
    fallbacks.push_back(open);
    return fallbacks;
}

// Only the phases that cannot fit go over the room, each by as little as it can.
std::optional<Recipe> nearestPlan(MemoryBudget room, const Recipe& recipe, CostModel& costs) {
    const PlanSearch search(costs, room);
    for (const MemoryPhase phase : memoryPhases) {
        uint64_t& ceiling = room.ceilings.try_emplace(phase, UINT64_MAX).first->second;
        ceiling = std::min(ceiling, std::max(room.bytes, search.leastBytes(recipe, phase)));
    }
    return PlanSearch(costs, room).fastestWithin(search.leastBytes(recipe), recipe);
}

NoPlanFits refusalIn(const MemoryBudget& room, uint64_t bytes, const Recipe& recipe, CostModel& costs, bool resumes) {
    const PlanSearch search(costs, room);
    const Family& model = *costs.metaModel().model;
    Shortage shortage{room, bytes, model.facts().sideStep, resumes};
    if (search.leastBytes(recipe, MemoryPhase::Encoding) > bytes)
        for (const auto& [name, layer] : model.layersOf(Role::TextEncoder))
            shortage.textEncoderBytes += layer->weight.tensor.nbytes();
    MemoryBudget withAmpleHost = room;
    withAmpleHost.hostBytes = UINT64_MAX;
    shortage.hostIsShort = PlanSearch(costs, withAmpleHost).leastBytes(recipe) <= bytes;
    return {refusalOf(
                recipe, [&](const Recipe& other) { return search.leastBytes(other); }, shortage),
            {search.leastBytes(recipe), bytes}};
}

} // namespace

MemoryBudget MemoryBudget::ofGpu(const DeviceMemory& memory) {
    return {.bytes = memory.usableBytes(),
            .isOnCpu = false,
            .hostBytes = spareHostBytes() / 10 * 8,
            .othersBytes = memory.othersBytes()};
}

MemoryBudget MemoryBudget::on(const DeviceChoice& choice) {
    constexpr uint64_t libraryBytes = 200UL << 20U; // This process holds them already, and the forecast covers them.
    if (choice.device.is_cpu())
        return {(spareHostBytes() + libraryBytes) / choice.workersHere, true, choice.workers};
    MemoryBudget room = ofGpu(memoryOf(choice.device));
    room.workers = choice.workers;
    room.hostBytes /= choice.workersHere;
    for (const at::Device other : choice.others)
        room.bytes = std::min(room.bytes, unopenedMemoryOf(other).usableBytes());
    return room;
}

MemoryPlan planMemory(Recipe& recipe, CostModel& costs, const MemoryBudget& room, const Recipe* earlier) {
    const PlanSearch search(costs, room);
    const uint64_t bytes = std::min(room.bytes, recipe.memory.budgetBytes.value_or(UINT64_MAX));
    Recipe asked = recipe;

    std::optional<Recipe> plan;
    for (const Recipe& each : earlier != nullptr ? fallbacksOf(asked, *earlier, room) : std::vector{asked}) {
        asked = each;
        plan = search.fastestWithin(bytes, asked);
        if (plan)
            break;
    }
    // A forecast may be too high, so a near miss of the device itself is left to the trial.
    if (!plan &&
        search.leastBytes(asked) <= std::min(room.bytes / 10 * 11, asked.memory.budgetBytes.value_or(UINT64_MAX)))
        plan = nearestPlan(room, asked, costs);
    if (!plan)
        throw refusalIn(room, bytes, asked, costs, earlier != nullptr);

    recipe.memory = plan->memory;
    recipe.memory.offloadBlocks = std::min(settled(plan->memory.offloadBlocks), std::ssize(costs.metaModel().blocks));
    recipe.microBatch = plan->microBatch;
    recipe.optimizer.kind = plan->optimizer.kind;
    return {costs.peakBytes(recipe), bytes, costs.stateBytes(recipe)};
}

Recipe openChoicesOf(const Recipe& recipe, const MemoryBudget& room, const Recipe* earlier) {
    return earlier != nullptr ? fallbacksOf(recipe, *earlier, room).back() : recipe;
}

void loadForInference(Family& model, const Recipe& recipe, const std::vector<WeightDelta>& deltas,
                      const DeviceChoice& choice) {
    const auto forWeights = [](uint64_t bytes) { return bytes - std::min(bytes / 2, activationsOfDrawing); };
    uint64_t room = MemoryBudget::on(choice).bytes;
    if (!choice.device.is_cpu()) // A run in this process may hold some.
        room -= std::min(room, memoryOf(choice.device).ownBytes);
    room = std::min(room, recipe.memory.budgetBytes.value_or(UINT64_MAX));
    const WeightPlacements placements = placementsForInference(
        recipe.model, deltas, forWeights(room), choice.device.is_cpu() ? 0 : forWeights(spareHostBytes()));
    for (const Role role : allRoles)
        model.load(role, placements);
}

uint64_t hostBudgetOf(const Recipe& recipe, at::Device device) {
    return device.is_cpu() ? recipe.memory.budgetBytes.value_or(UINT64_MAX) : UINT64_MAX;
}

} // namespace burnish
