#include "train/memory/plan_search.h"

#include <ranges>

namespace burnish {
namespace {

// Past these, a larger micro-batch is no faster.
constexpr int64_t pixelsToFillCpu = 512L * 512;
constexpr int64_t pixelsToFillGpu = 2048L * 2048;

using Plans = std::vector<Recipe>;

// Expands each plan into one per choice, in order, unless the field is already set.
template <class Field, class Choice>
void branch(Plans& plans, const Field& fieldOf, const std::vector<Choice>& choices) {
    Plans branched;
    for (Recipe& plan : plans) {
        auto& field = fieldOf(plan);
        const bool isAuto = field == std::remove_reference_t<decltype(field)>();
        for (size_t index = 0; index < (isAuto ? choices.size() : 1); ++index) {
            if (isAuto)
                field = choices[index];
            branched.push_back(plan);
        }
    }
    plans = std::move(branched);
}

// The lossy savings, the most harmful first.
auto lossySavingsOf(const Recipe& plan) {
    return std::tuple(plan.memory.base, plan.optimizer.kind, plan.memory.tileVae == Tiling::Always);
}

} // namespace

std::optional<Recipe> PlanSearch::fastestWithin(uint64_t bytes, const Recipe& recipe) const {
    std::optional<Recipe> best = fastestOfLeastLossy(bytes, recipe);
    if (!best || best->memory.base != BaseFormat::Stored || best->memory.offloadBlocks == 0 ||
        recipe.memory.offloadBlocks || recipe.memory.base != BaseFormat::Auto || recipe.matmul != Matmul::Auto)
        return best;
    Recipe inInt8 = recipe;
    inInt8.memory.base = BaseFormat::Int8;
    inInt8.optimizer.kind = best->optimizer.kind;
    const std::optional<Recipe> other = fastestOfLeastLossy(bytes, inInt8);
    return other && other->multipliesIn8Bits() && secondsOf(*other) < 0.85 * secondsOf(*best) ? other : best;
}

std::optional<Recipe> PlanSearch::fastestOfLeastLossy(uint64_t bytes, const Recipe& recipe) const {
    std::optional<Recipe> best;
    Plans plans = plansFor(recipe);
    for (Recipe& plan : plans) {
        if (best && lossySavingsOf(plan) != lossySavingsOf(*best))
            break;
        if (!offloadToFit(plan, bytes))
            continue;
        if (!recipe.memory.recompute && !recipe.memory.recomputeBlocks)
            checkpointFewest(plan, bytes);
        const bool hasPlainRival = recipe.matmul == Matmul::Auto && plan.multipliesIn8Bits();
        if (&plan == &plans.front() && !hasPlainRival &&
            plan.memory.offloadBlocks == recipe.memory.offloadBlocks.value_or(0))
            return plan; // It needs no saving at all.
        if (!best || secondsOf(plan) < secondsOf(*best))
            best = plan;
    }
    return best;
}

// In steps of a twelfth of the blocks, since each count takes a trace. Last comes 0, which gives up attention's
// outputs too.
void PlanSearch::checkpointFewest(Recipe& plan, uint64_t bytes) const {
    constexpr int64_t levels = 12;
    if (!plan.memory.recompute.value() || plan.loss.perceptual > 0)
        return;
    const int64_t all = m_costs->checkpointableBlocks(plan);
    // The forecast may be a little low, and a few more blocks cost little.
    const uint64_t margin = (bytes - m_costs->overheadBytes()) / 25;
    const auto isTooFew = [&](int64_t level) {
        plan.memory.recomputeBlocks = level <= levels ? (all * level + levels - 1) / levels : 0;
        return !fits(plan, bytes - margin);
    };
    isTooFew(*std::ranges::partition_point(std::views::iota(int64_t{1}, levels + 1), isTooFew));
}

uint64_t PlanSearch::minBytes(const Recipe& recipe, std::optional<MemoryPhase> phase) const {
    uint64_t lowestPeak = UINT64_MAX;
    for (Recipe& plan : plansFor(recipe)) {
        plan.memory.offloadBlocks = plan.memory.offloadBlocks.value_or(maxOffloaded(plan));
        lowestPeak = std::min(lowestPeak, phase ? m_costs->peakBytes(plan, *phase) : m_costs->peakBytes(plan));
    }
    return lowestPeak;
}

// The least lossy first, then those with the fewest savings. Block swap is left unresolved.
Plans PlanSearch::plansFor(const Recipe& recipe) const {
    const int64_t side = settled(recipe.resolution);
    std::vector<int64_t> microBatches{std::clamp<int64_t>(
        (m_budget.isOnCpu ? pixelsToFillCpu : pixelsToFillGpu) / (side * side), 1, m_costs->imagesPerStep())};
    while (microBatches.back() > 1)
        microBatches.push_back((microBatches.back() + 1) / 2);
    const std::vector offOrOn{false, true};

    Plans plans{recipe};
    plans.front().data.clear(); // There may be thousands, and every plan is a copy.
    for (SamplePrompt& prompt : plans.front().preview.prompts)
        prompt = {"", prompt.width, prompt.height};
    plans.front().memory.recomputeBlocks = recipe.memory.recomputeBlocks.value_or(0);
    branch(
        plans, [](Recipe& plan) -> auto& { return plan.memory.base; },
        std::vector{BaseFormat::Stored, BaseFormat::Int8, BaseFormat::Nf4});
    branch(
        plans, [](Recipe& plan) -> auto& { return plan.optimizer.kind; },
        std::vector{optimizers::adamW(), optimizers::adamW8Bit()});
    branch(
        plans, [](Recipe& plan) -> auto& { return plan.memory.tileVae; },
        std::vector{Tiling::Never, Tiling::Previews, Tiling::Always});
    branch(plans, [](Recipe& plan) -> auto& { return plan.memory.unloadEncoders; }, offOrOn);
    branch(
        plans, [](Recipe& plan) -> auto& { return plan.memory.emaOnHost; },
        m_budget.isOnCpu || recipe.ema == 0 ? std::vector{false} : offOrOn);
    branch(plans, [](Recipe& plan) -> auto& { return plan.memory.recompute; }, offOrOn);
    branch(plans, [](Recipe& plan) -> auto& { return plan.microBatch; }, microBatches);
    branch(
        plans, [](Recipe& plan) -> auto& { return plan.matmul; },
        std::vector{Matmul::Int8, Matmul::Fp8, Matmul::Plain});
    std::erase_if(plans, [&](const Recipe& plan) { // Only for weights that are in that format anyway.
        return recipe.matmul == Matmul::Auto && plan.multipliesIn8Bits() &&
               (plan.matmul != m_costs->metaModel().matmulFor(plan.memory.base) ||
                !m_budget.fastMatmuls.contains(plan.matmul));
    });
    return plans;
}

int64_t PlanSearch::maxOffloaded(Recipe plan) const {
    const auto hostHasRoom = [&](int64_t blocks) {
        plan.memory.offloadBlocks = blocks;
        return m_costs->hostBytes(plan) <= m_budget.hostBytes;
    };
    const auto counts =
        std::views::iota(int64_t{1}, m_budget.isOnCpu ? 1 : std::ssize(m_costs->metaModel().blocks) + 1);
    return static_cast<int64_t>(std::ranges::partition_point(counts, hostHasRoom) - counts.begin());
}

bool PlanSearch::fits(const Recipe& plan, uint64_t bytes) const {
    return m_costs->peakBytes(plan) <= bytes && std::ranges::all_of(m_budget.ceilings, [&](const auto& ceiling) {
               return m_costs->peakBytes(plan, ceiling.first) <= ceiling.second;
           });
}

// Swaps the fewest blocks that will do, and says whether the plan then fits.
bool PlanSearch::offloadToFit(Recipe& plan, uint64_t bytes) const {
    const auto isTooLarge = [&](int64_t blocks) {
        plan.memory.offloadBlocks = blocks;
        return !fits(plan, bytes);
    };
    if (plan.memory.offloadBlocks)
        return !isTooLarge(*plan.memory.offloadBlocks);
    if (!isTooLarge(0))
        return true;
    const int64_t maxBlocks = maxOffloaded(plan);
    if (isTooLarge(maxBlocks))
        return false;
    return !isTooLarge(*std::ranges::partition_point(std::views::iota(int64_t{0}, maxBlocks + 1), isTooLarge));
}

// At a typical matmul throughput, since a measured one would make the choice depend on a timing.
double PlanSearch::secondsOf(const Recipe& plan) const {
    return m_costs->stepCost(plan).seconds(m_budget.isOnCpu ? 3e11 : 4e13);
}

} // namespace burnish
