#include "models/discrete_schedule.h"

#include "core/text.h"

#include <cmath>

namespace burnish {
namespace {

std::vector<double> readSigmas(const ConfigFile& file) {
    const int64_t length = file.count("num_train_timesteps", 1000);
    const bool scaled = file.choice("beta_schedule", "linear", {"linear", "scaled_linear"}) == "scaled_linear";
    if (length < 2)
        throw file.unsupported("num_train_timesteps", "2 or more");
    const auto endpoint = [&](const char* key, double fallback) {
        const double beta = file.number(key, fallback);
        if (beta <= 0 || beta >= 1)
            throw file.unsupported(key, "a number between 0 and 1");
        return scaled ? std::sqrt(beta) : beta;
    };
    const double first = endpoint("beta_start", 0.0001);
    const double last = endpoint("beta_end", 0.02);

    std::vector<double> sigmas;
    double signalVariance = 1;
    for (int64_t time = 0; time < length; ++time) {
        const double value = std::lerp(first, last, static_cast<double>(time) / static_cast<double>(length - 1));
        signalVariance *= 1 - (scaled ? value * value : value);
        sigmas.push_back(std::sqrt((1 - signalVariance) / signalVariance));
    }
    return sigmas;
}

Prediction readPrediction(const ConfigFile& file) {
    const std::string type = file.choice("prediction_type", "epsilon", {"epsilon", "v_prediction"});
    return type == "epsilon" ? Prediction::Epsilon : Prediction::Velocity;
}

} // namespace

DiscreteSchedule::DiscreteSchedule(const ConfigFile& file, Prediction prediction)
    : m_sigmas(readSigmas(file)), m_prediction(prediction == Prediction::Auto ? readPrediction(file) : prediction),
      m_spacing(file.choice("timestep_spacing", "", {"leading", "linspace", "trailing"})),
      m_offset(file.number("steps_offset", 0)),
      m_clip(file.flag("clip_sample", true) ? file.number("clip_sample_range", 1) : 0),
      m_ddimEndsClean(file.flag("set_alpha_to_one", true)),
      m_largeVariance(file.text("variance_type", "") == "fixed_large") {
    if (m_offset != 0 && m_offset != 1)
        throw file.unsupported("steps_offset", "0 or 1");
    file.requireDefaults(R"({"rescale_betas_zero_snr": false, "thresholding": false, "trained_betas": null})");
    const std::string stated = file.text("prediction_type", "epsilon");
    if (stated != (m_prediction == Prediction::Epsilon ? "epsilon" : "v_prediction"))
        m_warning = concat("The recipe's `model.prediction` overrules ", file.path(), ", which says ", stated,
                           ". If the recipe was made for another model, set it to `auto`.");
}

double DiscreteSchedule::drawTime(double uniform) const {
    return std::floor(uniform * timeSpan());
}

NoiseLevel DiscreteSchedule::levelAt(double time) const {
    const auto below = static_cast<size_t>(time);
    const size_t above = std::min(below + 1, m_sigmas.size() - 1);
    const double sigma = std::lerp(m_sigmas.at(below), m_sigmas.at(above), time - std::floor(time));
    const double signal = 1 / std::hypot(1.0, sigma);
    return {signal, sigma * signal};
}

at::Tensor DiscreteSchedule::target(const at::Tensor& clean, const at::Tensor& noise, NoiseLevel level) const {
    return m_prediction == Prediction::Epsilon ? noise : noise.mul(level.signal).sub(clean, level.noise);
}

Estimate DiscreteSchedule::estimate(const at::Tensor& prediction, const at::Tensor& noisy, NoiseLevel level) const {
    if (m_prediction == Prediction::Epsilon)
        return {noisy.sub(prediction, level.noise).div(level.signal), prediction};
    return {noisy.mul(level.signal).sub(prediction, level.noise), prediction.mul(level.signal).add(noisy, level.noise)};
}

double DiscreteSchedule::errorGain(NoiseLevel level) const {
    return level.signalToNoise() + (m_prediction == Prediction::Epsilon ? 0 : 1);
}

SamplingPlan DiscreteSchedule::plan(const std::string& sampler, int64_t steps) const {
    if (const int64_t most = length() - static_cast<int64_t>(m_offset); steps < 1 || steps > most)
        throw badInput(concat("This model cannot be sampled in ", steps, " steps."),
                       concat("Choose from 1 to ", most, "."));
    if (sampler == "ddpm")
        return planDdpm(steps);
    if (sampler == "ddim")
        return planDdim(steps);
    if (sampler == "euler")
        return planEuler(steps);
    throw badInput(concat("There is no sampler `", sampler, "` for this model."), "Choose ddim, ddpm or euler.");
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

// Song et al. 2020, with no added noise.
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

// Ho et al. 2020, algorithm 2, over any spacing: the mean of the posterior, and new noise.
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

// Karras et al. 2022, algorithm 2 with no churn. Their latents are ours divided by the signal, and there Euler's
// update is DDIM's: only the times, the start and the end differ.
SamplingPlan DiscreteSchedule::planEuler(int64_t steps) const {
    const std::vector<double> times = spacedTimes(m_spacing.empty() ? "linspace" : m_spacing, steps);
    SamplingPlan plan{.firstScale = m_spacing == "leading" ? 1 : levelAt(times.front()).noise};
    for (size_t step = 0; step < times.size(); ++step)
        plan.steps.push_back(
            {times[step], levelAt(times[step]), step + 1 < times.size() ? levelAt(times[step + 1]) : NoiseLevel()});
    return plan;
}

} // namespace burnish
