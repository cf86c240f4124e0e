#include "train/train_step.h"

#include "train/non_finite.h"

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
    if (!m_active.empty() && std::ranges::none_of(m_groups, startsOrEnds))
        return;
    m_active.clear(); // Set again only at the end, since memory may run out and the step be retried.
    std::vector<TrainedGroup> groups;
    for (const MatchedGroup& group : m_groups)
        if (group.settings.trainsIn(step))
            groups.push_back({group.settings.name, group.settings.learningRate, group.attach(m_recipe->seed),
                              group.settings.loraPlus});
    const NamedTensors active = tensorsOf(groups);
    m_weights.insert(active.begin(), active.end());
    for (const auto& [name, tensor] : m_weights)
        tensor.set_requires_grad(active.contains(name));
    m_optimizer->initState(active); // If memory runs out, it does so here, where the state can still be saved.
    if (m_ema)
        m_ema->reserve(active);
    if (m_reducer)
        m_reducer->buildBuckets(active);
    m_active = std::move(groups);
}

void TrainStep::applyMemorySettings(const MemorySettings& memory) {
    m_objective.gradientCheckpointing = memory.recompute.value();
    if (m_ema && memory.emaOnHost.value())
        m_ema->moveTo(at::kCPU);
}

TrainStep::Outcome TrainStep::optimizerStep(std::span<const Example> batch, double lrFactor) {
    const double lossScale = m_scaler ? m_scaler->scale : 1;
    Outcome outcome{accumulateGradients(*m_model, batch, m_objective, lossScale, m_reducer.get())};
    if (std::isfinite(outcome.loss.loss)) {
        m_isConsistent = false;
        outcome.groups = applyGradients(m_active, *m_optimizer, m_recipe->optimizer.clip, lrFactor, lossScale);
    }
    outcome.lrGain = m_optimizer->learningRateGain();
    return outcome;
}

TrainStep::Outcome TrainStep::run(int64_t step, std::span<const Example> batch, double lrFactor) {
    activateGroups(step);
    const NamedTensors trained = tensorsOf(m_active);
    Outcome outcome;
    m_optimizer->beginStep(trained);
    try {
        outcome = optimizerStep(batch, lrFactor);
    } catch (...) {
        m_optimizer->endStep(trained); // The state may yet be saved, or the step tried again.
        dropGradients(trained);
        throw;
    }
    m_optimizer->endStep(trained);
    if (!outcome.skipped() && m_ema)
        m_ema->update(trained);
    m_isConsistent = true;

    const bool isFaulty = outcome.skipped() && !(m_scaler && m_scaler->canShrink());
    if (isFaulty && (!m_reducer || m_reducer->isLeader())) // Only the leader has the whole batch.
        outcome.fault = traceNonFinite(*m_model, batch, m_objective, trained);
    if (!isFaulty && m_scaler)
        m_scaler->record(outcome.skipped());
    dropGradients(trained);
    return outcome;
}

SavedState TrainStep::state() const {
    if (!m_ema)
        return {m_weights, m_optimizer->state()};
    return {m_weights, m_optimizer->state(), m_ema->averagesOf(m_weights), m_ema->updatesOf(m_weights)};
}

} // namespace burnish
