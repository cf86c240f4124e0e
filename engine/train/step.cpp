#include "train/step.h"

#include "compute/precision.h"
#include "compute/random.h"
#include "core/error.h"
#include "core/text.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

Conditioning conditioningOf(const Family& model, std::span<const Example> examples) {
    std::vector<std::string> captions;
    std::map<std::string, std::vector<at::Tensor>> parts;
    for (const Example& example : examples) {
        captions.push_back(example.caption);
        for (const auto& [name, tensor] : example.text.value_or(Conditioning()))
            parts[name].push_back(tensor);
    }
    if (!examples.front().text)
        return model.encodeText(captions);
    Conditioning joined;
    for (const auto& [name, tensors] : parts)
        joined[name] = at::cat(tensors).to(model.device());
    return joined;
}

// Only examples of one size and with as many chunks of text can pass together. Padding a caption to another's length
// would make its loss depend on its company.
std::vector<std::vector<Example>> microBatchesOf(const Family& model, std::span<const Example> batch, size_t most) {
    std::vector<std::vector<Example>> parts;
    std::map<std::pair<Shape, int64_t>, size_t> filling;
    for (const Example& example : batch) {
        const int64_t chunks = model.facts().chunksFor(model.countTokens(example.caption));
        size_t& part = filling.try_emplace({example.latents.sizes().vec(), chunks}, parts.size()).first->second;
        if (part == parts.size() || parts[part].size() == most) {
            part = parts.size();
            parts.emplace_back();
        }
        parts[part].push_back(example);
    }
    return parts;
}

at::Tensor meanLoss(const Family& model, std::span<const Example> examples, Precision precision) {
    std::vector<at::Tensor> noisy;
    std::vector<at::Tensor> targets;
    std::vector<float> times;
    for (const Example& example : examples) {
        const NoiseLevel level = model.schedule().levelAt(example.time);
        noisy.push_back(level.mix(example.latents, example.noise));
        targets.push_back(model.schedule().target(example.latents, example.noise, level));
        times.push_back(static_cast<float>(example.time));
    }
    const at::Device device = model.device();
    const Autocast autocast(device, precision);
    const at::Tensor prediction =
        model.predict(at::cat(noisy).to(device), at::tensor(times).to(device), conditioningOf(model, examples));
    return at::mse_loss(prediction.to(at::kFloat), at::cat(targets).to(device));
}

// In the order of their names, so that the order of the groups cannot change a sum.
std::vector<at::Tensor> gradientsOf(const NamedTensors& tensors) {
    std::vector<at::Tensor> gradients;
    for (const auto& [name, tensor] : tensors)
        if (tensor.grad().defined())
            gradients.push_back(tensor.grad());
    return gradients;
}

} // namespace

NamedTensors tensorsOf(const std::vector<TrainedGroup>& groups) {
    NamedTensors all;
    for (const TrainedGroup& group : groups)
        all.insert(group.tensors.begin(), group.tensors.end());
    return all;
}

Example drawExample(const Family& model, const at::Tensor& latents, std::string caption, Draw draw) {
    return {
        .latents = latents,
        .noise = drawNormal(latents.sizes(), draw.bits(Purpose::Noise)),
        .time = model.schedule().drawTime(draw.uniform(Purpose::Time)),
        .caption = std::move(caption),
    };
}

double accumulateGradients(const Family& model, std::span<const Example> batch, int64_t microBatch, Precision precision,
                           double lossScale) {
    at::Tensor total = at::zeros({}, model.device());
    for (const std::vector<Example>& part : microBatchesOf(model, batch, microBatch)) {
        const at::Tensor loss =
            meanLoss(model, part, precision) * (static_cast<double>(part.size()) / static_cast<double>(batch.size()));
        if (loss.requires_grad())
            (loss * lossScale).backward();
        total += loss.detach();
    }
    return total.item<double>();
}

void requireGradients(const std::vector<TrainedGroup>& groups) {
    for (const TrainedGroup& group : groups)
        if (gradientsOf(group.tensors).empty())
            throw badInput(concat("The loss does not depend on any tensor of group `", group.name,
                                  "`, so it would learn nothing."),
                           "Match other layers, or lower `model.clip_skip`, which leaves the last text layers unused.");
}

bool applyGradients(const std::vector<TrainedGroup>& groups, AdamW& optimizer, double clip, double rateFactor,
                    double lossScale) {
    const NamedTensors tensors = tensorsOf(groups);
    const std::vector<at::Tensor> gradients = gradientsOf(tensors);
    if (lossScale != 1)
        at::_foreach_div_(gradients, lossScale);
    const auto norm = at::stack(at::_foreach_norm(gradients)).norm().item<double>();
    if (std::isfinite(norm)) {
        if (const double scale = clip / (norm + 1e-6); clip > 0 && scale < 1)
            at::_foreach_mul_(gradients, scale);
        for (const TrainedGroup& group : groups)
            optimizer.update(group.tensors, group.learningRate * rateFactor);
    }
    for (const auto& [name, tensor] : tensors)
        tensor.mutable_grad().reset();
    return std::isfinite(norm);
}

} // namespace burnish
