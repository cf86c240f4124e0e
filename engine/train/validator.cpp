#include "train/validator.h"

#include "core/hash.h"
#include "core/text.h"
#include "train/gradient_accumulation.h"

#include <ATen/core/grad_mode.h>

namespace burnish {

Validator::Validator(const RunPlan& plan, const Family& model, std::vector<Example> examples)
    : m_plan(plan), m_model(model), m_examples(std::move(examples)) {
    std::string description;
    for (const Example& example : m_examples)
        description += concat(example.image, formatShape(example.latents.sizes()), example.time, example.caption,
                              example.mask.defined() ? bytesOf(example.mask) : "", "\n");
    m_setHash = static_cast<uint32_t>(hash64(description));
}

bool Validator::isDueAt(int64_t step) const {
    return isOn() && (step % m_plan.recipe.validate.everySteps == 0 || step == m_plan.schedule.totalSteps);
}

Validation Validator::measure(const std::function<void()>& betweenMicroBatches) const {
    const at::NoGradGuard noGradients;
    const Objective plainMse{.precision = m_plan.recipe.precision,
                             .microBatch = settled(m_plan.recipe.microBatch),
                             .betweenMicroBatches = betweenMicroBatches};
    return {accumulateGradients(m_model, m_examples, plainMse).loss, m_setHash};
}

Validation Validator::measure(Channel& channel) const {
    channel.post(StageReached{"Measuring the " + name()});
    return measure([&] { channel.throwIfStopping(); });
}

double Validator::lowestIn(const std::vector<StepMetrics>& steps) const {
    double lowest = INFINITY;
    for (const StepMetrics& metrics : steps)
        if (metrics.validation && metrics.validation->set == m_setHash)
            lowest = std::min(lowest, metrics.validation->loss);
    return lowest;
}

std::optional<int64_t> Validator::stalledSince(const std::vector<StepMetrics>& steps) const {
    const ValidateSettings& settings = m_plan.recipe.validate;
    if (settings.patience == 0)
        return std::nullopt;
    int64_t start = m_plan.schedule.warmupSteps(); // Patience counts only after warm-up, once all groups train.
    for (const Group& group : m_plan.recipe.groups)
        if (group.fromStep < m_plan.schedule.totalSteps)
            start = std::max(start, group.fromStep);
    double best = INFINITY;
    int64_t bestStep = 0;
    int64_t misses = 0;
    for (const StepMetrics& metrics : steps) {
        if (!metrics.validation || metrics.validation->set != m_setHash || metrics.step % settings.everySteps != 0)
            continue;
        misses += metrics.step > start ? 1 : 0;
        if (metrics.validation->loss < best * (1 - settings.minGain)) {
            best = metrics.validation->loss;
            bestStep = metrics.step;
            misses = 0;
        }
    }
    return misses >= settings.patience ? std::optional(bestStep) : std::nullopt;
}

} // namespace burnish
