#include "train/memory/memory_plan.h"

#include "compute/cpu_caching_allocator.h"
#include "compute/precision.h"
#include "train/memory/out_of_memory_error.h"
#include "train/memory/plan_search.h"
#include "train/pass_graphs.h"

namespace burnish {
namespace {

constexpr uint64_t inferenceActivationBytes = 5UL << 30U; // The VAE takes most, at 1024 px.

// A resume's fallback recipes, in order. A setting that the resume itself changed stays. A different micro-batch breaks
// bit-exactness, so on a CPU it changes only with `memory.budget`, not because other programs are using RAM.
std::vector<Recipe> fallbacksOf(const Recipe& recipe, const Recipe& earlier, const MemoryBudget& budget) {
    std::vector fallbacks{recipe};
    Recipe open = recipe;
    const auto reopen = [](auto& setting, const auto& before) {
        if (setting == before)
            setting.reset();
    };
    reopen(open.memory.recompute, earlier.memory.recompute);
    if (!open.memory.recompute)
        reopen(open.memory.recomputeBlocks, earlier.memory.recomputeBlocks);
    reopen(open.memory.unloadEncoders, earlier.memory.unloadEncoders);
    reopen(open.memory.emaOnHost, earlier.memory.emaOnHost);
    reopen(open.memory.offloadBlocks, earlier.memory.offloadBlocks);
    fallbacks.push_back(open);
    if (recipe.memory.tileVae == Tiling::Never && earlier.memory.tileVae == Tiling::Never)
        open.memory.tileVae = Tiling::Previews;
    fallbacks.push_back(open);
    if (!budget.isOnCpu || recipe.memory.budgetBytes != earlier.memory.budgetBytes)
        reopen(open.microBatch, earlier.microBatch);
    fallbacks.push_back(open);
    return fallbacks;
}

// Only the phases that cannot fit go over the budget, each by as little as it can.
std::optional<Recipe> nearestPlan(MemoryBudget budget, const Recipe& recipe, CostModel& costs) {
    const PlanSearch search(costs, budget);
    for (const MemoryPhase phase : memoryPhases) {
        uint64_t& ceiling = budget.ceilings.try_emplace(phase, UINT64_MAX).first->second;
        ceiling = std::min(ceiling, std::max(budget.bytes, search.minBytes(recipe, phase)));
    }
    return PlanSearch(costs, budget).fastestWithin(search.minBytes(recipe), recipe);
}

NoPlanFits noPlanFitsError(const MemoryBudget& budget, uint64_t bytes, const Recipe& recipe, CostModel& costs,
                           bool resumes) {
    const PlanSearch search(costs, budget);
    const Family& model = *costs.metaModel().model;
    Shortage shortage{budget, bytes, model.info().sizeMultiple, resumes};
    const bool canStream = recipe.memory.unloadEncoders != false && !costs.metaModel().trains(Role::TextEncoder);
    if (!canStream && search.minBytes(recipe, MemoryPhase::Encoding) > bytes)
        for (const auto& [name, layer] : model.layersOf(Role::TextEncoder))
            shortage.textEncoderBytes += layer->bytesIn(BaseFormat::Stored);
    MemoryBudget withAmpleHost = budget;
    withAmpleHost.hostBytes = UINT64_MAX;
    shortage.hostIsShort = PlanSearch(costs, withAmpleHost).minBytes(recipe) <= bytes;
    return {memoryShortageError(
                recipe, [&](const Recipe& other) { return search.minBytes(other); }, shortage),
            {search.minBytes(recipe), bytes},
            recipe};
}

} // namespace

MemoryBudget MemoryBudget::ofGpu(const DeviceMemory& memory) {
    return {.bytes = memory.usableBytes(),
            .isOnCpu = false,
            .hostBytes = spareHostBytes() / 10 * 8,
            .othersBytes = memory.othersBytes(),
            .fastMatmuls = {Matmul::Int8}};
}

MemoryBudget MemoryBudget::on(const DeviceChoice& choice) {
    constexpr uint64_t libraryBytes = 200UL << 20U; // This process holds them already, and the forecast covers them.
    MemoryBudget budget = choice.device.is_cpu() ? MemoryBudget{(spareHostBytes() + libraryBytes) / choice.localWorkers}
                                                 : ofGpu(memoryOf(choice.device));
    budget.fastMatmuls = {Matmul::Int8, Matmul::Fp8};
    std::erase_if(budget.fastMatmuls, [&](Matmul matmul) { return !hasFastMatmul(choice.device, matmul); });
    budget.workers = choice.workers;
    if (budget.isOnCpu)
        return budget;
    budget.hostBytes /= choice.localWorkers;
    for (const at::Device other : choice.others)
        budget.bytes = std::min(budget.bytes, memoryFromNvml(other).usableBytes());
    return budget;
}

MemoryPlan planMemory(Recipe& recipe, CostModel& costs, const MemoryBudget& budget, const Recipe* earlier) {
    const PlanSearch search(costs, budget);
    const uint64_t bytes = std::min(budget.bytes, recipe.memory.budgetBytes.value_or(UINT64_MAX));
    costs.limitEncoding(budget.limitOf(MemoryPhase::Encoding, bytes));
    Recipe requested = recipe;

    std::optional<Recipe> plan;
    for (const Recipe& each : earlier != nullptr ? fallbacksOf(requested, *earlier, budget) : std::vector{requested}) {
        requested = each;
        plan = search.fastestWithin(bytes, requested);
        if (plan)
            break;
    }
    // The estimate may be too high, so a plan up to 10 % over the device's memory is left to probeMemory.
    if (!plan && search.minBytes(requested) <=
                     std::min(budget.bytes / 10 * 11, requested.memory.budgetBytes.value_or(UINT64_MAX)))
        plan = nearestPlan(budget, requested, costs);
    if (!plan)
        throw noPlanFitsError(budget, bytes, requested, costs, earlier != nullptr);

    recipe.memory = plan->memory;
    recipe.microBatch = plan->microBatch;
    recipe.memory.offloadBlocks = std::min(settled(plan->memory.offloadBlocks), std::ssize(costs.metaModel().blocks));
    if (recipe.memory.recomputeBlocks > 0)
        recipe.memory.recomputeBlocks = std::min(*recipe.memory.recomputeBlocks, costs.checkpointableBlocks(recipe));
    recipe.matmul = plan->matmul;
    recipe.optimizer.kind = plan->optimizer.kind;
    MemoryPlan found{costs.peakBytes(recipe), bytes, costs.stateBytes(recipe),
                     budget.isOnCpu ? 0 : costs.hostBytes(recipe), costs.stepCost(recipe)};
    if (!budget.isOnCpu && budget.workers == 1 && budget.ceilings.empty() && canReplay(recipe) &&
        found.peakBytes + costs.graphBytes(recipe) <= bytes)
        found.graphBytes = costs.graphBytes(recipe);
    found.streamedBytes = costs.streamedBytes(recipe);
    return found;
}

Recipe openChoicesOf(const Recipe& recipe, const MemoryBudget& budget, const Recipe* earlier) {
    return earlier != nullptr ? fallbacksOf(recipe, *earlier, budget).back() : recipe;
}

void loadForInference(Family& model, const Recipe& recipe, const std::vector<WeightDelta>& deltas,
                      const DeviceChoice& choice) {
    const auto forWeights = [](uint64_t bytes) { return bytes - std::min(bytes / 2, inferenceActivationBytes); };
    uint64_t budget = MemoryBudget::on(choice).bytes;
    if (!choice.device.is_cpu()) // A run in this process may hold some.
        budget -= std::min(budget, memoryOf(choice.device).ownBytes);
    budget = std::min(budget, recipe.memory.budgetBytes.value_or(UINT64_MAX));
    const WeightPlacements placements = placementsForInference(
        recipe, deltas, forWeights(budget), choice.device.is_cpu() ? 0 : forWeights(spareHostBytes()));
    for (const Role role : allRoles)
        model.load(role, placements);
}

uint64_t hostBudgetOf(const Recipe& recipe, at::Device device) {
    return device.is_cpu() ? recipe.memory.budgetBytes.value_or(UINT64_MAX) : UINT64_MAX;
}

} // namespace burnish
