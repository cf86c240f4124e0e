#include "train/validator.h"

#include "core/hash.h"
#include "core/text.h"
#include "train/step.h"

#include <ATen/core/grad_mode.h>

namespace burnish {

Validator::Validator(const PreparedRun& run, std::vector<Example> probes) : m_run(&run), m_probes(std::move(probes)) {
    std::string description;
    for (const Example& probe : m_probes)
        description += concat(probe.image, formatShape(probe.latents.sizes()), probe.time, probe.caption,
                              probe.mask.defined() ? bytesOf(probe.mask) : "", "\n");
    m_set = static_cast<uint32_t>(hash64(description));
}

bool Validator::isDueAt(int64_t step) const {
    return isOn() && (step % m_run->recipe.validate.everySteps == 0 || step == m_run->schedule.totalSteps);
}

Validation Validator::measure(const std::function<void()>& betweenMicroBatches) const {
    const at::NoGradGuard noGradients;
    const Objective plain{.precision = m_run->recipe.precision,
                          .microBatch = settled(m_run->recipe.microBatch),
                          .betweenMicroBatches = betweenMicroBatches};
    return {accumulateGradients(*m_run->model, m_probes, plain).loss, m_set};
}

Validation Validator::measure(Channel& channel) const {
    channel.post(StageReached{"Measuring the " + name()});
    return measure([&] { channel.throwIfStopping(); });
}

double Validator::lowestIn(const std::vector<StepMetrics>& steps) const {
    double lowest = INFINITY;
    for (const StepMetrics& metrics : steps)
        if (metrics.validation && metrics.validation->set == m_set)
            lowest = std::min(lowest, metrics.validation->loss);
    return lowest;
}

std::optional<int64_t> Validator::stalledSince(const std::vector<StepMetrics>& steps) const {
    const ValidateSettings& settings = m_run->recipe.validate;
    if (settings.patience == 0)
        return std::nullopt;
    int64_t start = m_run->schedule.warmupSteps(); // Until then, and until every group has joined, a lull is no stall.
    for (const Group& group : m_run->recipe.groups)
        if (group.fromStep < m_run->schedule.totalSteps)
            start = std::max(start, group.fromStep);
    double best = INFINITY;
    int64_t bestStep = 0;
    int64_t misses = 0;
    for (const StepMetrics& metrics : steps) {
        if (!metrics.validation || metrics.validation->set != m_set || metrics.step % settings.everySteps != 0)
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
