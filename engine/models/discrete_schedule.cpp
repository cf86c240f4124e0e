#include "models/discrete_schedule.h"

#include "core/text.h"
#include "models/files/pipeline_loader.h"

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
    double alphaCumprod = 1;
    for (int64_t time = 0; time < length; ++time) {
        const double value = std::lerp(first, last, static_cast<double>(time) / static_cast<double>(length - 1));
        alphaCumprod *= 1 - (scaled ? value * value : value);
        sigmas.push_back(std::sqrt((1 - alphaCumprod) / alphaCumprod));
    }
    return sigmas;
}

// Zero terminal SNR (Lin et al. 2023, algorithm 1): the signal is shifted to end at 0, and scaled to start where it
// did.
std::vector<double> rescaleToZeroTerminalSnr(std::vector<double> sigmas) {
    constexpr double lastSigma = 4096;
    const double first = 1 / std::hypot(1.0, sigmas.front());
    const double last = 1 / std::hypot(1.0, sigmas.back());
    for (double& sigma : sigmas) {
        const double signal = (1 / std::hypot(1.0, sigma) - last) * first / (first - last);
        sigma = signal > 0 ? std::sqrt(1 - signal * signal) / signal : 0;
    }
    sigmas.back() = lastSigma;
    return sigmas;
}

ConfigFile withOverrides(const ConfigFile& file, const ModelSettings& settings) {
    if (const std::string name = file.text("_class_name", "");
        name.starts_with("EDM") || name.starts_with("FlowMatch") || file.values().contains("sigma_data"))
        throw badInput(concat(file.path(), " is that of ", name.starts_with("FlowMatch") ? "a flow-matching" : "an EDM",
                              " model, and Burnish does not have that noise schedule for a UNet."),
                       "Choose a model that predicts noise or v.");
    if (settings.prediction == Prediction::Flow)
        throw badInput(concat("`model.prediction` is flow, but ", settings.base, " is no flow model."),
                       "Set it to `auto`.", {{"model.prediction", "auto"}});
    nlohmann::json changes{{"prediction_type", file.text("prediction_type", "epsilon")}};
    if (settings.prediction != Prediction::Auto)
        changes["prediction_type"] = settings.prediction == Prediction::Velocity ? "v_prediction" : "epsilon";
    if (settings.zeroTerminalSnr)
        changes[zeroSnrKey] = *settings.zeroTerminalSnr;
    if (settings.zeroTerminalSnr.value_or(false) && !file.flag(zeroSnrKey, false))
        changes["timestep_spacing"] = "trailing"; // Sampling must start from the last timestep.
    return file.with(changes);
}

Prediction readPrediction(const ConfigFile& file) {
    const std::string type = file.choice("prediction_type", "epsilon", {"epsilon", "v_prediction"});
    return type == "epsilon" ? Prediction::Epsilon : Prediction::Velocity;
}

} // namespace

DiscreteSchedule::DiscreteSchedule(const ConfigFile& file, const ModelSettings& settings)
    : m_config(withOverrides(file, settings)), m_hasZeroTerminalSnr(m_config.flag(zeroSnrKey, false)),
      m_sigmas(m_hasZeroTerminalSnr ? rescaleToZeroTerminalSnr(readSigmas(file)) : readSigmas(file)),
      m_prediction(readPrediction(m_config)),
      m_spacing(m_config.choice("timestep_spacing", "", {"leading", "linspace", "trailing"})),
      m_offset(file.number("steps_offset", 0)),
      m_clip(file.flag("clip_sample", true) ? file.number("clip_sample_range", 1) : 0),
      m_ddimEndsClean(file.flag("set_alpha_to_one", true)),
      m_largeVariance(file.text("variance_type", "") == "fixed_large") {
    if (m_offset != 0 && m_offset != 1)
        throw file.unsupported("steps_offset", "0 or 1");
    file.requireDefaults(R"({"thresholding": false, "trained_betas": null})");
    if (m_hasZeroTerminalSnr && m_prediction == Prediction::Epsilon)
        throw badInput(concat("Zero terminal SNR needs v-prediction, since in pure noise the noise tells nothing of "
                              "the image. But ",
                              settings.base, " is to predict epsilon."),
                       "Set `model.zero_terminal_snr` to false. Or set `model.prediction` to v; if the model has yet "
                       "to learn that, set `model.convert_prediction` too and train the whole UNet.",
                       {{"model.zero_terminal_snr", "false"}, {"model.prediction", "v"}});
    const std::string stated = file.text("prediction_type", "epsilon");
    if (!settings.convertsPrediction && stated != (m_prediction == Prediction::Epsilon ? "epsilon" : "v_prediction"))
        m_warning = notices::PredictionOverruled{file.path(), stated};
}

double DiscreteSchedule::sampleTimestep(double uniform) const {
    return std::floor(uniform * timeSpan());
}

double DiscreteSchedule::sigmaAt(double time) const {
    const auto below = static_cast<size_t>(time);
    const size_t above = std::min(below + 1, m_sigmas.size() - 1);
    return std::lerp(m_sigmas.at(below), m_sigmas.at(above), time - std::floor(time));
}

NoiseLevel DiscreteSchedule::levelOf(double sigma) {
    const double signal = 1 / std::hypot(1.0, sigma);
    return {signal, sigma * signal};
}

NoiseLevel DiscreteSchedule::levelAt(double time) const {
    return m_hasZeroTerminalSnr && time >= timeSpan() - 1 ? NoiseLevel{0, 1} : levelOf(sigmaAt(time));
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

} // namespace burnish
