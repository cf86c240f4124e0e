#include "models/discrete_schedule.h"

#include "core/text.h"

#include <algorithm>
#include <cmath>

// The samplers of a DiscreteSchedule, each matching diffusers'.
namespace burnish {

SamplingPlan DiscreteSchedule::plan(const std::string& sampler, int64_t steps, Size /*size*/) const {
    if (const int64_t stepLimit = length() - static_cast<int64_t>(m_offset); steps < 1 || steps > stepLimit)
        throw badInput(concat("This model cannot be sampled in ", steps, " steps."),
                       concat("Choose from 1 to ", stepLimit, "."));
    if (sampler == "ddpm")
        return planDdpm(steps);
    if (sampler == "ddim")
        return planDdim(steps);
    const bool isKarras = sampler.ends_with("_karras");
    const std::string solver = isKarras ? sampler.substr(0, sampler.rfind('_')) : sampler;
    if (solver == "euler")
        return planEuler(steps, isKarras);
    if (solver == "euler_a")
        return planAncestral(steps, isKarras);
    if (solver == "dpmpp_2m")
        return planDpm(steps, isKarras);
    throw badInput(concat("There is no sampler `", sampler, "` for this model."),
                   "Choose ddim, ddpm, euler, euler_a or dpmpp_2m. The last three may end in _karras.");
}

// From noisy to clean, rounded as diffusers rounds (Lin et al. 2023, table 2).
std::vector<double> DiscreteSchedule::spacedTimes(const std::string& spacing, int64_t steps) const {
    const auto total = static_cast<double>(length());
    const auto count = static_cast<double>(steps);
    std::vector<double> times;
    for (int64_t step = 0; step < steps; ++step) {
        const auto done = static_cast<double>(step);
        const double left = count - 1 - done;
        if (spacing == "leading")
            times.push_back(left * std::floor(total / count) + m_offset);
        else if (spacing == "trailing")
            times.push_back(std::nearbyint(total + done * ((total - total / count) - total)) - 1);
        else
            times.push_back(steps == 1 ? 0 : std::min(total - 1, left * ((total - 1) / (count - 1))));
    }
    return times;
}

std::vector<DiscreteSchedule::SigmaPoint> DiscreteSchedule::pointsAt(const std::vector<double>& times) const {
    std::vector<SigmaPoint> points;
    points.reserve(times.size());
    for (const double time : times)
        points.push_back({time, sigmaAt(time)});
    return points;
}

// Karras et al. 2022, equation 5: evenly spaced in the seventh root of sigma.
std::vector<DiscreteSchedule::SigmaPoint> DiscreteSchedule::karrasPoints(double firstSigma, double lastSigma,
                                                                         int64_t steps) const {
    constexpr double rho = 7;
    std::vector<SigmaPoint> points;
    for (int64_t step = 0; step < steps; ++step) {
        const double progress = static_cast<double>(step) / static_cast<double>(std::max<int64_t>(1, steps - 1));
        const double sigma =
            std::pow(std::lerp(std::pow(firstSigma, 1 / rho), std::pow(lastSigma, 1 / rho), progress), rho);
        const auto above = std::upper_bound(m_sigmas.begin() + 1, m_sigmas.end() - 1, sigma);
        const double share = std::log(sigma / above[-1]) / std::log(*above / above[-1]);
        points.push_back({static_cast<double>(above - m_sigmas.begin() - 1) + std::clamp(share, 0.0, 1.0), sigma});
    }
    return points;
}

std::vector<SamplingStep> DiscreteSchedule::stepsThrough(const std::vector<SigmaPoint>& points) {
    std::vector<SamplingStep> steps;
    steps.reserve(points.size());
    for (size_t index = 0; index < points.size(); ++index)
        steps.push_back({points[index].time, levelOf(points[index].sigma),
                         levelOf(index + 1 < points.size() ? points[index + 1].sigma : 0)});
    return steps;
}

// DDIM (Song et al. 2020) with eta 0.
SamplingPlan DiscreteSchedule::planDdim(int64_t steps) const {
    const int64_t stride = length() / steps;
    const NoiseLevel end = m_ddimEndsClean ? NoiseLevel() : levelAt(0);
    SamplingPlan plan{.clip = m_clip};
    for (const double spaced : spacedTimes(m_spacing.empty() ? "leading" : m_spacing, steps)) {
        const double time = std::nearbyint(spaced);
        const double next = time - static_cast<double>(stride);
        plan.steps.push_back({time, levelAt(time), next < 0 ? end : levelAt(next)});
    }
    return plan;
}

// DDPM (Ho et al. 2020, algorithm 2) over any spacing: the posterior mean, plus fresh noise.
SamplingPlan DiscreteSchedule::planDdpm(int64_t steps) const {
    const std::vector<double> times = spacedTimes(m_spacing.empty() ? "leading" : m_spacing, steps);
    SamplingPlan plan{.clip = m_clip, .keepsNoise = false};
    for (size_t step = 0; step < times.size(); ++step) {
        const double time = std::nearbyint(times[step]);
        const NoiseLevel from = levelAt(time);
        const NoiseLevel to = step + 1 < times.size() ? levelAt(std::nearbyint(times[step + 1])) : NoiseLevel();
        const double beta = 1 - std::pow(from.signal / to.signal, 2);
        const double variance = beta * std::pow(to.noise / from.noise, 2);
        const double fresh = time > 0 ? std::sqrt(m_largeVariance ? beta : variance) : 0;
        plan.steps.push_back(
            {time, from, {to.signal, std::sqrt(std::max(0.0, to.noise * to.noise - variance))}, fresh});
    }
    return plan;
}

// Euler (Karras et al. 2022, algorithm 2) with no churn. Their latents are ours divided by sqrt(alpha_cumprod), which
// makes Euler's update DDIM's: only the times, the start and the end differ.
SamplingPlan DiscreteSchedule::planEuler(int64_t steps, bool isKarras) const {
    std::vector<SigmaPoint> points = pointsAt(spacedTimes(m_spacing.empty() ? "linspace" : m_spacing, steps));
    if (isKarras)
        points = karrasPoints(points.front().sigma, points.back().sigma, steps);
    return {.initialNoiseScale = m_spacing == "leading" ? 1 : levelOf(points.front().sigma).noise,
            .steps = stepsThrough(points)};
}

// Euler ancestral: each step goes to a lower sigma, and fresh noise makes up the difference.
SamplingPlan DiscreteSchedule::planAncestral(int64_t steps, bool isKarras) const {
    SamplingPlan plan = planEuler(steps, isKarras);
    for (SamplingStep& step : plan.steps) {
        const double keptSquare = std::min(1.0, step.from.signalToNoise() / step.to.signalToNoise());
        step.freshNoise = step.to.noise * std::sqrt(1 - keptSquare);
        step.to.noise *= std::sqrt(keptSquare);
    }
    return plan;
}

// DPM-Solver++ 2M (Lu et al. 2022): DDIM's update, from a clean estimate that is extrapolated to the middle of the
// step. Its times are spaced for one step more, whose time is left out.
SamplingPlan DiscreteSchedule::planDpm(int64_t steps, bool isKarras) const {
    std::vector<double> times = m_spacing == "trailing"
                                    ? spacedTimes(m_spacing, steps)
                                    : spacedTimes(m_spacing.empty() ? "linspace" : m_spacing, steps + 1);
    times.resize(steps);
    for (double& time : times)
        time = std::min(std::nearbyint(time), timeSpan() - 1);

    SamplingPlan plan{
        .keepsNoise = false,
        .steps = stepsThrough(isKarras ? karrasPoints(m_sigmas.back(), m_sigmas.front(), steps) : pointsAt(times))};
    const auto logSnrStep = [](const SamplingStep& step) {
        return std::log(step.to.signalToNoise() / step.from.signalToNoise());
    };
    for (int64_t index = 0; index < steps; ++index) {
        SamplingStep& step = plan.steps[index];
        step.time = std::nearbyint(step.time);
        if (index > 0 && index + 1 < steps && logSnrStep(plan.steps[index - 1]) > 0)
            step.extrapolation = logSnrStep(step) / logSnrStep(plan.steps[index - 1]) / 2;
    }
    return plan;
}

} // namespace burnish
