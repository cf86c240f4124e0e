#include "train/train_step.h"

#include "train/faults.h"

namespace burnish {

TrainStep::TrainStep(const Family& model, const Recipe& recipe, std::vector<MatchedGroup> groups, SavedState start,
                     const std::optional<LossScaler>& scaler, const Lpips* lpips, Collective* others)
    : m_model(&model), m_recipe(&recipe), m_objective(Objective::of(recipe, lpips)), m_groups(std::move(groups)),
      m_weights(std::move(start.weights)), m_optimizer(makeOptimizer(recipe.optimizer, std::move(start.optimizer))) {
    m_objective.groups = m_groups;
    if (recipe.ema > 0)
        m_average.emplace(recipe.ema, recipe.memory.emaOnHost.value_or(false) ? at::kCPU : model.device(),
                          std::move(start.averages), std::move(start.averageUpdates));
    if (recipe.precision == Precision::Fp16)
        m_scaler = scaler.value_or(LossScaler());
    if (others != nullptr)
        m_sum = std::make_unique<GradientReducer>(*others, model);
}

// Only the groups of this step have gradients. The others' tensors, moments and averages stay as they are.
void TrainStep::enter(int64_t step) {
    const auto turns = [&](const MatchedGroup& group) {
        return group.settings.trainsIn(step) != group.settings.trainsIn(step - 1);
    };
    if (!m_active.empty() && std::ranges::none_of(m_groups, turns))
        return;
    m_active.clear(); // Until all is in place, since memory may run out and the step be tried again.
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
    if (m_average)
        m_average->reserve(active);
    if (m_sum)
        m_sum->layOut(active);
    m_active = std::move(groups);
}

void TrainStep::follow(const MemorySettings& memory) {
    m_objective.recomputes = memory.recompute.value();
    if (m_average && memory.emaOnHost.value())
        m_average->moveTo(at::kCPU);
}

TrainStep::Outcome TrainStep::optimizerStep(std::span<const Example> batch, double rateFactor) {
    const double lossScale = m_scaler ? m_scaler->scale : 1;
    Outcome outcome{accumulateGradients(*m_model, batch, m_objective, lossScale, m_sum.get())};
    if (std::isfinite(outcome.loss.loss)) {
        m_whole = false;
        outcome.groups = applyGradients(m_active, *m_optimizer, m_recipe->optimizer.clip, rateFactor, lossScale);
    }
    outcome.rateGain = m_optimizer->learningRateGain();
    return outcome;
}

TrainStep::Outcome TrainStep::learn(int64_t step, std::span<const Example> batch, double rateFactor) {
    enter(step);
    const NamedTensors trained = tensorsOf(m_active);
    Outcome outcome;
    m_optimizer->beginStep(trained);
    try {
        outcome = optimizerStep(batch, rateFactor);
    } catch (...) {
        m_optimizer->endStep(trained); // The state may yet be saved, or the step tried again.
        dropGradients(trained);
        throw;
    }
    m_optimizer->endStep(trained);
    if (!outcome.skipped() && m_average)
        m_average->update(trained);
    m_whole = true;

    const bool isFaulty = outcome.skipped() && !(m_scaler && m_scaler->canShrink());
    if (isFaulty && (!m_sum || m_sum->leads())) // Only the leader has the whole batch.
        outcome.fault = traceFault(*m_model, batch, m_objective, trained);
    if (!isFaulty && m_scaler)
        m_scaler->record(outcome.skipped());
    dropGradients(trained);
    return outcome;
}

SavedState TrainStep::state() const {
    if (!m_average)
        return {m_weights, m_optimizer->state()};
    return {m_weights, m_optimizer->state(), m_average->averagesOf(m_weights), m_average->updatesOf(m_weights)};
}

} // namespace burnish
