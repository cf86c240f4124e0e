#include "train/optimizer_step.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// [groups], in doubles.
at::Tensor gradientNorms(const TrainedParameters& parameters, double lossScale, const at::TensorOptions& doubles) {
    const at::Tensor squares = at::zeros({std::ssize(parameters.groups())}, doubles);
    for (const TrainedParameters::Bucket& bucket : parameters.buckets()) {
        const at::Tensor& gradients = bucket.parameters->gradients();
        squares[static_cast<int64_t>(bucket.group)].add_(gradients.dot(gradients));
    }
    return squares.sqrt() / lossScale;
}

// Gradients that are not finite stay as they are, so that the fault can be traced.
void unscaleAndClip(const TrainedParameters& parameters, const at::Tensor& norm, const UpdateSettings& settings) {
    const at::Tensor clipping = settings.clip > 0 ? (settings.clip / (norm + 1e-6)).clamp_max(1) : at::ones_like(norm);
    const at::Tensor factor = at::where(norm < INFINITY, clipping / settings.lossScale, 1).to(at::kFloat);
    if (factor.is_cpu() && factor.item<float>() == 1)
        return;
    for (const TrainedParameters::Bucket& bucket : parameters.buckets())
        bucket.parameters->gradients().mul_(factor);
}

} // namespace

uint64_t updateScratchBytes(const TrainedParameters& parameters, const OptimizerSettings& settings, bool isOnCpu) {
    uint64_t stackBytes = 0;
    for (const Stack& stack : parameters.stacks())
        stackBytes = std::max<uint64_t>(stackBytes, stack.weights.nbytes());
    if (&settings.spec() == optimizers::adamW())
        return isOnCpu ? 0 : stackBytes;
    if (&settings.spec() == optimizers::adamW8Bit()) // It works in parts.
        return isOnCpu ? 0 : 5 * std::min(stackBytes, uint64_t{32} << 20U);
    return (isOnCpu ? 3 : 7) * stackBytes;
}

UpdateResult applyGradients(const TrainedParameters& parameters, Optimizer& optimizer, const UpdateSettings& settings,
                            const at::Tensor& losses) {
    const NoGradGuard noGrad;
    const std::vector<TrainedGroup>& groups = parameters.groups();
    const at::TensorOptions doubles = losses.options().dtype(at::kDouble);
    const at::Tensor norms = gradientNorms(parameters, settings.lossScale, doubles);
    const at::Tensor norm = norms.norm();
    const at::Tensor isFinite = norm + losses[0].abs() < INFINITY;
    if (isFinite.is_cpu() && !isFinite.item<bool>())
        return {.losses = losses};
    const at::Tensor isSkipped = isFinite.is_cpu() ? at::Tensor() : isFinite.logical_not().to(at::kFloat);
    unscaleAndClip(parameters, norm, settings);

    std::vector<Stack> stacks;
    std::vector<size_t> groupOfStack;
    for (const TrainedParameters::Bucket& bucket : parameters.buckets()) {
        std::ranges::move(bucket.parameters->stacksToUpdate(), std::back_inserter(stacks));
        groupOfStack.resize(stacks.size(), bucket.group);
    }
    const at::Tensor gain =
        optimizer.observeGradients(stacks, groups.front().learningRate * settings.lrFactor, isSkipped);
    const at::Tensor squares = at::zeros({std::ssize(groups), 2}, doubles);
    for (size_t index = 0; index < stacks.size(); ++index) {
        const TrainedGroup& group = groups[groupOfStack[index]];
        const double rate = group.learningRate * settings.lrFactor *
                            (stacks[index].names.front().ends_with(upSuffix) ? group.loraPlus : 1);
        squares[static_cast<int64_t>(groupOfStack[index])].add_(optimizer.update(stacks[index], rate, isSkipped));
    }

    const Tensors onDevice{isFinite.to(doubles).view(1), gain.defined() ? gain.view(1) : at::ones({1}, doubles), norms,
                           squares.view(-1), losses.to(doubles)};
    const Tensors onHost =
        at::cat(onDevice).cpu().split_with_sizes({1, 1, std::ssize(groups), 2 * std::ssize(groups), losses.numel()});
    UpdateResult result{.lrGain = onHost[1].item<double>(), .losses = onHost[4]};
    for (size_t index = 0; index < groups.size() && onHost[0].item<bool>(); ++index) {
        const double* ofUpdate = onHost[3].const_data_ptr<double>() + 2 * index;
        result.groups.push_back({groups[index].name, onHost[2].const_data_ptr<double>()[index],
                                 std::sqrt(ofUpdate[0] / std::max(ofUpdate[1], 1e-60)),
                                 groups[index].learningRate * settings.lrFactor * result.lrGain});
    }
    return result;
}

} // namespace burnish
