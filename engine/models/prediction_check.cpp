#include "models/prediction_check.h"

#include "compute/precision.h"
#include "compute/random.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

const char* targetName(Prediction prediction) {
    return prediction == Prediction::Velocity ? "v" : "noise (epsilon)";
}

double relativeEnergy(const at::Tensor& output, const at::Tensor& target) {
    return ((output - target).square().sum() / target.square().sum()).item<double>();
}

} // namespace

// At high noise, an epsilon model returns its input, whatever it was trained on. A v model returns minus its mean
// image, which a random model could too, so v needs a second proof: with little noise on that image, it returns
// signal * noise. Half the difference between a noise and its negative leaves only that term.
PredictionFit measurePrediction(const Family& model, Precision precision) {
    constexpr int64_t largestSide = 256;
    constexpr double clearFit = 0.25;
    constexpr double roughFit = 0.6;
    constexpr double betterThanRandom = 0.8;
    const at::NoGradGuard noGradients;
    const Autocast autocast(model.device(), precision);
    const int64_t side = std::min(model.info().resolution, largestSide);
    const Size size{side, side};
    Conditioning conditioning = model.encodeText({""});
    for (const auto& [name, tensor] : model.encodeCropInfo({.original = size, .size = size}))
        conditioning[name] = tensor.to(model.device());
    const auto predict = [&](const at::Tensor& noisy, double time) {
        return model.predict(noisy, at::full({1}, time, noisy.options()), conditioning).to(at::kFloat);
    };
    const auto nextNoise = normalSource(model.info().latentShape(size), 0);

    const double highTime = model.schedule().sampleTimestep(0.9);
    const NoiseLevel high = model.schedule().levelAt(highTime);
    const at::Tensor first = nextNoise().to(model.device());
    const at::Tensor output = predict(first * high.noise, highTime);
    PredictionFit fit{.noiseError = relativeEnergy(output, first)};
    if (fit.noiseError < clearFit)
        fit.shown = Prediction::Epsilon;
    if (fit.noiseError < roughFit)
        return fit;

    const at::Tensor clean = (first * high.signal - output) * high.noise;
    const double lowTime = model.schedule().sampleTimestep(0.15);
    const NoiseLevel low = model.schedule().levelAt(lowTime);
    const at::Tensor second = nextNoise().to(model.device());
    const at::Tensor response = predict(low.mix(clean, second), lowTime) - predict(low.mix(clean, -second), lowTime);
    fit.velocityError = relativeEnergy(response / 2, second * low.signal);
    if (*fit.velocityError < betterThanRandom)
        fit.shown = Prediction::Velocity;
    return fit;
}

void requirePredictionFits(const Family& model, Precision precision) {
    const ModelSettings& settings = model.pipeline().settings;
    const Prediction configured = model.info().prediction;
    if (configured == Prediction::Flow || (settings.convertsPrediction && settings.prediction != Prediction::Auto))
        return;
    const PredictionFit fit = measurePrediction(model, precision);
    if (fit.shown == Prediction::Auto || fit.shown == configured)
        return;
    const std::string value = fit.shown == Prediction::Velocity ? "v" : "epsilon";
    throw PredictionTypeMismatch(
        badInput(
            concat(settings.unet.empty() ? settings.base : settings.unet, " is taken to predict ",
                   targetName(configured), ", but its output shows that it predicts ", targetName(fit.shown),
                   ": its error is ", formatShort(fit.noiseError), " against noise",
                   fit.velocityError ? concat(" and ", formatShort(*fit.velocityError), " against v.") : "."),
            concat("Set `model.prediction` to ", value,
                   ". To teach it the other on purpose, name that there and set `model.convert_prediction` to true."),
            {{"model.prediction", value}}),
        fit.shown);
}

} // namespace burnish
