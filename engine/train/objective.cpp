#include "train/objective.h"

#include "compute/gradient_checkpointing.h"
#include "compute/host_to_device.h"
#include "compute/image_tensor.h"
#include "compute/precision.h"

namespace burnish {
namespace {

template <class Part>
at::Tensor gather(std::span<const Example> examples, at::Device device, const Part& partOf) {
    std::vector<at::Tensor> parts;
    std::ranges::transform(examples, std::back_inserter(parts), partOf);
    return upload(at::cat(parts), device);
}

Conditioning conditioningOf(const Family& model, std::span<const Example> examples) {
    std::vector<std::string> captions;
    std::map<std::string, std::vector<at::Tensor>> parts;
    for (const Example& example : examples) {
        Conditioning own = model.encodeCropInfo(example.cropInfo);
        if (example.text)
            own.insert(example.text->begin(), example.text->end());
        else if (!example.referenceImages.empty())
            own.merge(model.encodePrompt({.text = example.caption, .references = example.referenceImages}));
        else
            captions.push_back(example.caption);
        for (size_t index = 0; index < example.references.size(); ++index)
            own[referenceKey(index)] = example.references[index];
        for (const auto& [name, tensor] : own)
            parts[name].push_back(tensor);
    }
    Conditioning joined = captions.empty() ? Conditioning() : model.encodeText(captions);
    for (const auto& [name, tensors] : parts)
        joined[name] = upload(at::cat(tensors), model.device());
    return joined;
}

at::Tensor timesOf(std::span<const Example> examples) {
    std::vector<float> times;
    for (const Example& example : examples)
        times.push_back(static_cast<float>(example.time));
    return at::tensor(times);
}

at::Tensor predict(const Family& model, const NamedTensors& inputs, Precision precision) {
    Conditioning conditioning = inputs;
    std::erase_if(conditioning, [](const auto& entry) { return entry.first.starts_with('.'); });
    const Autocast autocast(model.device(), precision);
    return model.predict(inputs.at(".noisy"), inputs.at(".times"), conditioning).to(at::kFloat);
}

// Min-SNR weighting (Hang et al. 2023): an error in the clean latents weighs as much as the signal-to-noise ratio, up
// to a cap. Debiased estimation (Yu et al. 2023) is as kohya has it, with the ratio capped at 1000.
at::Tensor snrWeights(const Family& model, std::span<const Example> examples, const LossSettings& settings) {
    const NoiseSchedule& schedule = model.schedule();
    std::vector<float> weights;
    for (const Example& example : examples) {
        const NoiseLevel level = schedule.levelAt(example.time);
        double weight =
            settings.minSnr > 0 ? std::min(level.signalToNoise(), settings.minSnr) / schedule.errorGain(level) : 1;
        if (const double snr = std::min(level.signalToNoise(), 1000.0); settings.debiased)
            weight /= model.info().prediction == Prediction::Epsilon ? std::sqrt(snr) : snr + 1;
        weights.push_back(static_cast<float>(weight));
    }
    return at::tensor(weights);
}

at::Tensor priorWeights(std::span<const Example> examples, double weight) {
    std::vector<float> weights;
    for (const Example& example : examples)
        weights.push_back(example.isRegularisation ? static_cast<float>(weight) : 1);
    return at::tensor(weights);
}

// Undefined unless an example has a mask.
at::Tensor masksOf(std::span<const Example> examples, at::Device device) {
    if (std::ranges::none_of(examples, [](const Example& each) { return each.mask.defined(); }))
        return {};
    return gather(examples, device, [](const Example& each) {
        return each.mask.defined() ? each.mask : at::ones_like(each.latents.narrow(1, 0, 1));
    });
}

// Both sides are decoded, so that a perfect prediction scores 0 whatever the VAE loses.
at::Tensor perceptualDistances(const Family& model, std::span<const Example> examples, const at::Tensor& noisy,
                               const at::Tensor& prediction, const Lpips& lpips) {
    const NoiseSchedule& schedule = model.schedule();
    std::vector<at::Tensor> estimates;
    estimates.reserve(examples.size());
    for (int64_t index = 0; index < std::ssize(examples); ++index)
        estimates.push_back(
            schedule.estimate(prediction[index], noisy[index], schedule.levelAt(examples[index].time)).clean);
    return lpips(onWhite(model.decodeLatents(at::stack(estimates))),
                 onWhite(model.decodeLatents(gather(examples, model.device(), &Example::latents))));
}

} // namespace

NamedTensors inputsOf(const Family& model, std::span<const Example> examples, const Objective& objective) {
    const at::Device device = model.device();
    const NoiseSchedule& schedule = model.schedule();
    NamedTensors inputs;
    {
        const GradientCheckpointing ofText(objective.checkpointedBlocks > 0 ? GradientCheckpointing::allBlocks : 0);
        const Autocast autocast(device, objective.precision);
        inputs = conditioningOf(model, examples);
    }
    inputs[".noisy"] = gather(examples, device, [&](const Example& each) {
        return schedule.levelAt(each.time).mix(
            each.latents, each.perturbation.defined() ? each.noise + each.perturbation : each.noise);
    });
    inputs[".targets"] = gather(examples, device, [&](const Example& each) {
        return schedule.target(each.latents, each.noise, schedule.levelAt(each.time));
    });
    inputs[".times"] = upload(timesOf(examples), device);
    if (const at::Tensor masks = masksOf(examples, device); masks.defined())
        inputs[".masks"] = masks;
    if (objective.settings.minSnr > 0 || objective.settings.debiased)
        inputs[".snr_weights"] = upload(snrWeights(model, examples, objective.settings), device);
    if (objective.priorWeight != 1)
        inputs[".prior"] = upload(priorWeights(examples, objective.priorWeight), device);
    return inputs;
}

Losses computeLosses(const Family& model, const NamedTensors& inputs, std::span<const Example> examples,
                     const Objective& objective) {
    const GradientCheckpointing checkpointing(objective.checkpointedBlocks);
    const LossSettings& settings = objective.settings;
    const at::Tensor& targets = inputs.at(".targets");
    const at::Tensor prediction = predict(model, inputs, objective.precision);

    const at::Tensor masks = inputs.contains(".masks") ? inputs.at(".masks") : at::Tensor();
    const auto meanOf = [&](const at::Tensor& each) {
        return (masks.defined() ? each * masks : each).flatten(1).mean(1);
    };
    const at::Tensor squares = (prediction - targets).square();
    const at::Tensor errors = meanOf(squares);
    at::Tensor losses = errors;
    if (const double c = settings.huberC;
        settings.kind == LossKind::Huber) // 2c(sqrt(d² + c²) − c), without cancellation.
        losses = meanOf(2 * c * squares / ((squares + c * c).sqrt() + c));
    if (inputs.contains(".snr_weights"))
        losses = losses * inputs.at(".snr_weights");
    if (settings.perceptual > 0)
        losses = losses.add(perceptualDistances(model, examples, inputs.at(".noisy"),
                                                masks.defined() ? targets.lerp(prediction, masks) : prediction,
                                                *objective.lpips),
                            settings.perceptual);
    if (objective.priorWeight != 1)
        losses = losses * inputs.at(".prior");
    return {losses, errors.detach()};
}

} // namespace burnish
