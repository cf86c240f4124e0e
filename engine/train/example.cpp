#include "train/example.h"

#include "compute/precision.h"
#include "compute/random.h"
#include "models/vae_tiling.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <numbers>

namespace burnish {
namespace {

// A text that has yet to be encoded stands as its number of chunks, which decides its shapes.
std::vector<Shape> inputShapesOf(const Family& model, const Example& example) {
    std::vector<Shape> shapes{example.latents.sizes().vec(), {std::ssize(example.references)}};
    for (const at::Tensor& reference : example.references)
        shapes.push_back(reference.sizes().vec());
    if (!example.text)
        shapes.push_back({model.info().chunksFor(model.countTokens(example.caption))});
    else
        for (const auto& [name, tensor] : *example.text)
            shapes.push_back(tensor.sizes().vec());
    return shapes;
}

} // namespace

// The distributions are those of Esser et al. 2024, section 3.1.
double timestepFraction(const TimestepSettings& timesteps, double uniform) {
    double fraction = uniform;
    if (timesteps.distribution == TimeDistribution::LogitNormal)
        fraction =
            1 / (1 + std::exp(-timesteps.mean -
                              timesteps.spread * at::special_ndtri(at::full({}, uniform, at::kDouble)).item<double>()));
    if (timesteps.distribution == TimeDistribution::Mode)
        fraction =
            1 - uniform - timesteps.modeScale * (std::pow(std::cos(std::numbers::pi * uniform / 2), 2) - 1 + uniform);
    fraction = shiftTimestep(std::clamp(fraction, 0.0, 1.0), timesteps.shift.value_or(1));
    return std::lerp(timesteps.min / TimestepSettings::span, timesteps.max / TimestepSettings::span,
                     std::min(fraction, 1 - 1e-9));
}

at::Tensor pyramidNoise(const at::Tensor& noise, int64_t iterations, double discount, uint64_t seed) {
    const at::Tensor sum = noise.clone();
    for (int64_t level = 0; level < iterations; ++level) {
        const RngKey key{static_cast<int64_t>(seed), level};
        const double shrink = std::pow(2 + 2 * key.uniform(Purpose::MultiresNoise), level);
        Shape shape = noise.sizes().vec();
        for (int64_t& side : std::span(shape).last(2))
            side = std::max<int64_t>(static_cast<int64_t>(static_cast<double>(side) / shrink), 1);
        sum.add_(at::upsample_bilinear2d(randomNormal(shape, key.bits(Purpose::Noise)), noise.sizes().slice(2), false),
                 std::pow(discount, level));
        if (shape[2] == 1 || shape[3] == 1)
            break;
    }
    return sum / sum.std();
}

Example makeExample(const Family& model, const at::Tensor& latents, std::string caption, RngKey rngKey,
                    const LossSettings& loss, TimestepSettings timesteps) {
    const int64_t scale = model.info().pixelsPerLatent;
    if (!timesteps.shift)
        timesteps.shift = model.schedule().shiftAt({scale * latents.size(3), scale * latents.size(2)});
    at::Tensor noise = randomNormal(latents.sizes(), rngKey.bits(Purpose::Noise));
    if (loss.noiseOffset > 0)
        noise.add_(randomNormal({1, latents.size(1), 1, 1}, rngKey.bits(Purpose::NoiseOffset)), loss.noiseOffset);
    if (loss.multiresIterations > 0)
        noise =
            pyramidNoise(noise, loss.multiresIterations, loss.multiresDiscount, rngKey.bits(Purpose::MultiresNoise));
    at::Tensor perturbation;
    if (loss.inputPerturbation > 0)
        perturbation = randomNormal(latents.sizes(), rngKey.bits(Purpose::InputPerturbation)) * loss.inputPerturbation;
    return {.latents = latents,
            .noise = noise,
            .time = model.schedule().sampleTimestep(timestepFraction(timesteps, rngKey.uniform(Purpose::Time))),
            .caption = std::move(caption),
            .rngKey = rngKey,
            .perturbation = perturbation};
}

NamedTensors encodeAlone(const Family& model, const Recipe& recipe, const EncoderInput& input) {
    const at::NoGradGuard noGradients;
    if (const auto* image = std::get_if<Image>(&input))
        return {{"latents", encodeInTiles(model, *image, encodingTileOf(recipe))}};
    const Autocast autocast(model.device(), recipe.precision);
    return model.encodePrompt(std::get<Prompt>(input));
}

std::vector<MicroBatch> microBatchesOf(const Family& model, std::span<const Example> batch, size_t maxSize) {
    std::vector<MicroBatch> parts;
    std::map<std::vector<Shape>, size_t> openPartByShapes;
    for (size_t index = 0; index < batch.size(); ++index) {
        const Example& example = batch[index];
        size_t& part = openPartByShapes.try_emplace(inputShapesOf(model, example), parts.size()).first->second;
        if (part == parts.size() || parts[part].indices.size() == maxSize) {
            part = parts.size();
            parts.emplace_back();
        }
        parts[part].examples.push_back(example);
        parts[part].indices.push_back(index);
    }
    return parts;
}

} // namespace burnish
