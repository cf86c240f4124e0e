#include "train/train_step.h"

#include "train/max_norm.h"
#include "train/non_finite.h"
#include "train/optimizer_step.h"

#include <ATen/ATen.h>

namespace burnish {

TrainStep::TrainStep(const Family& model, const Recipe& recipe, std::vector<MatchedGroup> groups, SavedState start,
                     const std::optional<LossScaler>& scaler, const Lpips* lpips, Collective* collective)
    : m_model(&model), m_recipe(&recipe), m_objective(Objective::of(recipe, lpips)), m_groups(std::move(groups)),
      m_weights(std::move(start.weights)), m_optimizer(makeOptimizer(recipe.optimizer, std::move(start.optimizer))) {
    m_objective.groups = m_groups;
    if (recipe.ema > 0)
        m_ema.emplace(recipe.ema, recipe.memory.emaOnHost.value_or(false) ? at::kCPU : model.device(),
                      std::move(start.averages), std::move(start.averageUpdates));
    if (recipe.precision == Precision::Fp16)
        m_scaler = scaler.value_or(LossScaler());
    if (collective != nullptr)
        m_reducer = std::make_unique<GradientReducer>(*collective, model);
}

// Only the groups of this step have gradients. The others' tensors, optimiser state and EMA stay as they are.
void TrainStep::activateGroups(int64_t step) {
    const auto startsOrEnds = [&](const MatchedGroup& group) {
        return group.settings.trainsIn(step) != group.settings.trainsIn(step - 1);
    };
    if (m_active && std::ranges::none_of(m_groups, startsOrEnds))
        return;
    m_graphs.reset();
    m_active.reset(); // Set again only at the end, since memory may run out and the step be retried.
    std::vector<TrainedGroup> groups;
    for (const MatchedGroup& group : m_groups)
        if (group.settings.trainsIn(step))
            groups.push_back(TrainedGroup::of(group, m_recipe->seed));
    const NamedTensors active = tensorsOf(groups);
    m_weights.insert(active.begin(), active.end());
    for (const auto& [name, tensor] : m_weights)
        tensor.set_requires_grad(active.contains(name));
    auto parameters = std::make_unique<TrainedParameters>(
        std::move(groups), m_recipe->precision, m_reducer ? m_reducer->layoutFor(active) : TrainedParameters::Layout());
    parameters->prepare(*m_optimizer); // If memory runs out, it does so here, where the state can still be saved.
    if (m_ema)
        m_ema->reserve(parameters->stacks());
    if (m_reducer)
        m_reducer->attach(*parameters);
    m_active = std::move(parameters);
}

void TrainStep::allowGraphs(bool isAllowed) {
    m_allowsGraphs = isAllowed;
    m_graphs.reset();
    if (m_active)
        m_active->clearGradients();
}

void TrainStep::applyMemorySettings(const MemorySettings& memory) {
    m_objective.checkpointedBlocks = memory.checkpointedBlocks();
    if (m_ema && memory.emaOnHost.value())
        m_ema->moveTo(at::kCPU);
}

PendingLoss TrainStep::accumulate(std::span<const Example> batch, double lossScale) {
    if (!m_graphs && m_allowsGraphs)
        m_graphs = std::make_unique<PassGraphs>(m_model->device(), *m_active);
    PendingLoss loss;
    try {
        m_optimizer->beginPasses(m_active->stacks());
        const TrainedParameters::Staging staging = stageLoras();
        loss = runPasses(*m_model, batch, m_objective, lossScale, {m_active.get(), m_graphs.get(), m_reducer.get()});
    } catch (...) {
        m_optimizer->endPasses(m_active->stacks()); // The state may yet be saved, or the step tried again.
        throw;
    }
    m_optimizer->endPasses(m_active->stacks());
    return loss;
}

TrainStep::Outcome TrainStep::optimizerStep(std::span<const Example> batch, double lrFactor) {
    const double lossScale = m_scaler ? m_scaler->scale : 1;
    const PendingLoss loss = accumulate(batch, lossScale);
    // If the update's memory is lacking, that shows here, where the step can still be tried again.
    const uint64_t scratchBytes = updateScratchBytes(*m_active, m_recipe->optimizer, m_model->device().is_cpu());
    at::empty({static_cast<int64_t>(scratchBytes)}, at::device(m_model->device()).dtype(at::kByte));
    m_isConsistent = false;
    const UpdateResult update =
        applyGradients(*m_active, *m_optimizer, {m_recipe->optimizer.clip, lrFactor, lossScale}, loss.values);
    Outcome outcome{.loss = loss.from(update.losses), .groups = update.groups, .lrGain = update.lrGain};
    if (!outcome.skipped() && m_recipe->optimizer.maxNorm > 0)
        applyMaxNorm(*m_active, m_groups, m_recipe->optimizer.maxNorm);
    if (!outcome.skipped() && m_ema)
        m_ema->update(m_active->stacks());
    m_isConsistent = true;

    const bool isFaulty = outcome.skipped() && !(m_scaler && m_scaler->canShrink());
    if (isFaulty && (!m_reducer || m_reducer->isLeader())) // Only the leader has the whole batch.
        outcome.fault = traceNonFinite(*m_model, batch, m_objective, m_active->gradients());
    if (!isFaulty && m_scaler)
        m_scaler->record(outcome.skipped());
    return outcome;
}

TrainStep::Outcome TrainStep::run(int64_t step, std::span<const Example> batch, double lrFactor) {
    activateGroups(step);
    Outcome outcome;
    try {
        outcome = optimizerStep(batch, lrFactor);
    } catch (...) {
        dropGradients(m_active->tensors());
        m_active->clearGradients(m_graphs != nullptr);
        throw;
    }
    m_active->clearGradients(m_graphs != nullptr);
    if (m_graphs && !m_graphs->problem().empty()) {
        outcome.graphProblem = m_graphs->problem();
        allowGraphs(false);
    }
    return outcome;
}

SavedState TrainStep::state() const {
    if (!m_ema)
        return {m_weights, m_optimizer->state()};
    return {m_weights, m_optimizer->state(), m_ema->averagesOf(m_weights), m_ema->updatesOf(m_weights)};
}

} // namespace burnish
