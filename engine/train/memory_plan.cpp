#include "train/memory_plan.h"

#include "compute/arena.h"
#include "train/memory_advice.h"

#include <ranges>

namespace burnish {
namespace {

// Past these, a larger micro-batch is no faster.
constexpr int64_t pixelsToFillCpu = 512L * 512;
constexpr int64_t pixelsToFillGpu = 2048L * 2048;

constexpr uint64_t activationsOfDrawing = 5UL << 30U; // The VAE takes most, at 1024 px.

using Plans = std::vector<Recipe>;

// Each plan becomes one for each choice, in their order, unless the recipe has chosen.
template <class Field, class Choice>
void branch(Plans& plans, const Field& fieldOf, const std::vector<Choice>& choices) {
    Plans branched;
    for (Recipe& plan : plans) {
        auto& field = fieldOf(plan);
        const bool isOpen = field == std::remove_reference_t<decltype(field)>();
        for (size_t index = 0; index < (isOpen ? choices.size() : 1); ++index) {
            if (isOpen)
                field = choices[index];
            branched.push_back(plan);
        }
    }
    plans = std::move(branched);
}

// In the order in which they are given up.
auto harmOf(const Recipe& plan) {
    return std::tuple(plan.memory.base, plan.optimizer.kind, plan.memory.tileVae == Tiling::Always);
}

class Planner {
public:
    Planner(CostModel& costs, const Room& room) : m_costs(&costs), m_room(room) {}

    std::optional<Recipe> fastestWithin(uint64_t bytes, const Recipe& recipe) const {
        std::optional<Recipe> best;
        Plans plans = plansFor(recipe);
        for (Recipe& plan : plans) {
            if (best && harmOf(plan) != harmOf(*best))
                break;
            if (!offloadToFit(plan, bytes))
                continue;
            if (&plan == &plans.front() && plan.memory.offloadBlocks == recipe.memory.offloadBlocks.value_or(0))
                return plan; // It gives up nothing.
            if (!best || secondsOf(plan) < secondsOf(*best))
                best = plan;
        }
        return best;
    }

    uint64_t leastBytes(const Recipe& recipe) const {
        uint64_t least = UINT64_MAX;
        for (Recipe& plan : plansFor(recipe)) {
            plan.memory.offloadBlocks = plan.memory.offloadBlocks.value_or(mostOffloaded(plan));
            least = std::min(least, m_costs->peakBytes(plan));
        }
        return least;
    }

private:
    // The least harmful first, and among equals those that give up less. Offloading is left open.
    Plans plansFor(const Recipe& recipe) const {
        const int64_t side = settled(recipe.resolution);
        std::vector<int64_t> microBatches{std::clamp<int64_t>(
            (m_room.isOnCpu ? pixelsToFillCpu : pixelsToFillGpu) / (side * side), 1, m_costs->picturesPerStep())};
        while (microBatches.back() > 1)
            microBatches.push_back((microBatches.back() + 1) / 2);
        const std::vector offOrOn{false, true};

        Plans plans{recipe};
        branch(
            plans, [](Recipe& plan) -> auto& { return plan.memory.base; },
            std::vector{BaseFormat::Stored, BaseFormat::Int8, BaseFormat::Nf4});
        branch(
            plans, [](Recipe& plan) -> auto& { return plan.optimizer.kind; },
            std::vector{OptimizerKind::AdamW, OptimizerKind::AdamW8Bit});
        branch(
            plans, [](Recipe& plan) -> auto& { return plan.memory.tileVae; },
            std::vector{Tiling::Never, Tiling::Previews, Tiling::Always});
        branch(plans, [](Recipe& plan) -> auto& { return plan.memory.unloadEncoders; }, offOrOn);
        branch(
            plans, [](Recipe& plan) -> auto& { return plan.memory.emaOnHost; },
            m_room.isOnCpu || recipe.ema == 0 ? std::vector{false} : offOrOn);
        branch(plans, [](Recipe& plan) -> auto& { return plan.memory.recompute; }, offOrOn);
        branch(plans, [](Recipe& plan) -> auto& { return plan.microBatch; }, microBatches);
        return plans;
    }

    int64_t mostOffloaded(Recipe plan) const {
        const auto hostHasRoom = [&](int64_t blocks) {
            plan.memory.offloadBlocks = blocks;
            return m_costs->hostBytes(plan) <= m_room.hostBytes;
        };
        const auto counts = std::views::iota(int64_t{1}, m_room.isOnCpu ? 1 : std::ssize(m_costs->sketch().blocks) + 1);
        return static_cast<int64_t>(std::ranges::partition_point(counts, hostHasRoom) - counts.begin());
    }

    // Offloads the fewest blocks that will do, and says whether the plan then fits.
    bool offloadToFit(Recipe& plan, uint64_t bytes) const {
        const auto isTooLarge = [&](int64_t blocks) {
            plan.memory.offloadBlocks = blocks;
            return m_costs->peakBytes(plan) > bytes;
        };
        if (plan.memory.offloadBlocks)
            return !isTooLarge(*plan.memory.offloadBlocks);
        if (!isTooLarge(0))
            return true;
        const int64_t most = mostOffloaded(plan);
        if (isTooLarge(most))
            return false;
        return !isTooLarge(*std::ranges::partition_point(std::views::iota(int64_t{0}, most + 1), isTooLarge));
    }

    // At a usual rate, since a measured one would make the choice depend on a timing.
    double secondsOf(const Recipe& plan) const { return m_costs->stepSeconds(plan, m_room.isOnCpu ? 3e11 : 4e13); }

    CostModel* m_costs;
    Room m_room;
};

// What a resume may fall back on, in order. A setting that it has changed itself stays. Another micro-batch changes the
// last bits, so other programs' passing use of a machine's memory is no reason for one.
Plans fallbacksOf(const Recipe& recipe, const Recipe& earlier, const Room& room) {
    Plans fallbacks{recipe};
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

} // namespace

// On a CPU the forecast covers the libraries that this process already holds.
Room Room::on(const DeviceChoice& choice) {
    constexpr uint64_t libraryBytes = 200UL << 20U;
    if (choice.device.is_cuda())
        return {choice.leastGpuBytes, false, choice.workers, spareHostBytes() / 10 * 8 / choice.workersHere};
    return {(spareHostBytes() + libraryBytes) / choice.workersHere, choice.device.is_cpu(), choice.workers};
}

Fit planMemory(Recipe& recipe, CostModel& costs, const Room& room, const Recipe* earlier) {
    const Planner planner(costs, room);
    const uint64_t bytes = std::min(room.bytes, recipe.memory.budgetBytes.value_or(UINT64_MAX));
    Recipe asked = recipe;
    asked.data.clear(); // There may be thousands, and every plan is a copy.
    asked.preview.prompts.clear();

    std::optional<Recipe> plan;
    for (const Recipe& each : earlier != nullptr ? fallbacksOf(asked, *earlier, room) : Plans{asked}) {
        asked = each;
        plan = planner.fastestWithin(bytes, asked);
        if (plan)
            break;
    }
    // A forecast may be too high, so a near miss of the device itself is left to the trial.
    if (!plan &&
        planner.leastBytes(asked) <= std::min(room.bytes / 10 * 11, asked.memory.budgetBytes.value_or(UINT64_MAX)))
        plan = planner.fastestWithin(planner.leastBytes(asked), asked);
    if (!plan)
        throw refusalOf(asked, std::bind_front(&Planner::leastBytes, &planner),
                        {room, bytes, costs.sketch().model->facts().sideStep, earlier != nullptr});

    recipe.memory = plan->memory;
    recipe.memory.offloadBlocks = std::min(settled(plan->memory.offloadBlocks), std::ssize(costs.sketch().blocks));
    recipe.microBatch = plan->microBatch;
    recipe.optimizer.kind = plan->optimizer.kind;
    return {costs.peakBytes(recipe), bytes, costs.stateBytes(recipe)};
}

void loadForDrawing(Family& model, const Recipe& recipe, const std::vector<Tuning>& tunings,
                    const DeviceChoice& choice) {
    const auto forWeights = [](uint64_t bytes) { return bytes - std::min(bytes / 2, activationsOfDrawing); };
    const uint64_t room = std::min(Room::on(choice).bytes, recipe.memory.budgetBytes.value_or(UINT64_MAX));
    const Keepings keepings = keepingsForDrawing(recipe.model, tunings, forWeights(room),
                                                 choice.device.is_cpu() ? 0 : forWeights(spareHostBytes()));
    for (const Role role : allRoles)
        model.load(role, keepings);
}

uint64_t hostBudgetOf(const Recipe& recipe, at::Device device) {
    return device.is_cpu() ? recipe.memory.budgetBytes.value_or(UINT64_MAX) : UINT64_MAX;
}

} // namespace burnish
