#include "models/flow_schedule.h"

#include "core/text.h"

#include <cmath>

namespace burnish {

FlowSchedule::FlowSchedule(const ConfigFile& file, int64_t pixelsPerToken, Sampling sampling)
    : m_pixelsPerToken(pixelsPerToken), m_sampling(std::move(sampling)),
      m_hasDynamicShift(file.flag("use_dynamic_shifting", false)), m_shift(file.number("shift", 1)),
      m_lastSigma(file.isNull("shift_terminal") ? 0 : file.number("shift_terminal", 0)),
      m_small{file.number("base_image_seq_len", 256), file.number("base_shift", 0.5)},
      m_large{file.number("max_image_seq_len", 4096), file.number("max_shift", 1.15)} {
    file.requireDefaults(R"({
        "num_train_timesteps": 1000, "invert_sigmas": false, "stochastic_sampling": false,
        "time_shift_type": "exponential", "use_beta_sigmas": false, "use_exponential_sigmas": false,
        "use_karras_sigmas": false
    })");
    if (m_lastSigma < 0 || m_lastSigma >= 1)
        throw file.unsupported("shift_terminal", "a number from 0 to below 1");
    if (m_shift <= 0)
        throw file.unsupported("shift", "a positive number");
    if (m_large.tokens <= m_small.tokens)
        throw file.unsupported("max_image_seq_len", "more than `base_image_seq_len`");
}

double FlowSchedule::sampleTimestep(double uniform) const {
    return std::max(1e-6, uniform) * timeSpan(); // With no noise at all, the SNR would be infinite.
}

double FlowSchedule::tokensOf(Size size) const {
    const int64_t tokens = (size.width / m_pixelsPerToken) * (size.height / m_pixelsPerToken);
    return static_cast<double>(tokens);
}

double FlowSchedule::shiftAt(Size size) const {
    const double share = (tokensOf(size) - m_small.tokens) / (m_large.tokens - m_small.tokens);
    return m_hasDynamicShift ? std::exp(std::lerp(m_small.logShift, m_large.logShift, share)) : m_shift;
}

NoiseLevel FlowSchedule::levelAt(double time) const {
    return {1 - time / timeSpan(), time / timeSpan()};
}

at::Tensor FlowSchedule::target(const at::Tensor& clean, const at::Tensor& noise, NoiseLevel /*level*/) const {
    return noise.sub(clean);
}

Estimate FlowSchedule::estimate(const at::Tensor& prediction, const at::Tensor& noisy, NoiseLevel level) const {
    return {noisy.sub(prediction, level.noise), noisy.add(prediction, level.signal)};
}

double FlowSchedule::unshiftedSigma(int64_t stepsLeft, int64_t steps) const {
    const std::vector<double>& sigmas = m_sampling.sigmas;
    const int64_t count = std::ssize(sigmas);
    const auto sigmaWith = [&](int64_t left) { return left == 0 ? 0 : sigmas[count - std::min(left, count)]; };
    const int64_t below = stepsLeft * count / steps;
    const int64_t rest = stepsLeft * count % steps;
    return std::lerp(sigmaWith(below), sigmaWith(below + 1), static_cast<double>(rest) / static_cast<double>(steps));
}

// Mixing the estimate again at the next noise level equals an Euler step.
SamplingPlan FlowSchedule::plan(const std::string& sampler, int64_t steps, Size size) const {
    if (sampler != "euler")
        throw badInput(concat("There is no sampler `", sampler, "` for this model."), "Choose euler.");
    if (steps < 1 || steps > 1000)
        throw badInput(concat("This model cannot be sampled in ", steps, " steps."), "Choose from 1 to 1000.");
    const double shift = m_hasDynamicShift && m_sampling.shiftFor != nullptr
                             ? m_sampling.shiftFor(tokensOf(size), steps)
                             : shiftAt(size);
    const auto shifted = [&](int64_t left) { return shiftTimestep(unshiftedSigma(left, steps), shift); };
    const auto timeWith = [&](int64_t left) {
        const bool isStretched = m_lastSigma > 0 && left > 0 && shifted(1) < 1;
        return timeSpan() *
               (isStretched ? 1 - (1 - shifted(left)) * (1 - m_lastSigma) / (1 - shifted(1)) : shifted(left));
    };
    SamplingPlan plan;
    for (int64_t left = steps; left > 0; --left)
        plan.steps.push_back({timeWith(left), levelAt(timeWith(left)), levelAt(timeWith(left - 1))});
    return plan;
}

} // namespace burnish
