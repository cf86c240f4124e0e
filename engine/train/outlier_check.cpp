#include "train/outlier_check.h"

#include "compute/loss_scaler.h"
#include "core/text.h"
#include "train/requires_grad_guard.h"

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <ranges>

namespace burnish {
namespace {

constexpr double largestError = 0.06; // Without outliers, int8 is off by about 0.01, and fp8 by 0.03.

// Each layer's largest error, forward or backward. A layer that is too small for 8-bit matmuls has none.
std::map<std::string, at::Tensor> measureErrors(const RunPlan& plan, const LoadedModel& model, const Example& example,
                                                const LayerTable& layers) {
    std::map<std::string, at::Tensor> errors;
    const auto stopMeasuring = c10::make_scope_exit([&] {
        for (const auto& [name, layer] : layers)
            layer->weight.onError = {};
    });
    for (const auto& [name, layer] : layers)
        layer->weight.onError = [&largest = errors[name]](const at::Tensor& error) {
            largest = largest.defined() ? largest.maximum(error) : error;
        };
    const RequiresGradGuard requiresGrad(model.groups, plan.recipe.seed);
    accumulateGradients(
        *model.family, {&example, 1},
        {.precision = plan.recipe.precision, .checkpointedBlocks = plan.recipe.memory.checkpointedBlocks()},
        plan.recipe.precision == Precision::Fp16 ? LossScaler().scale : 1);
    return errors;
}

} // namespace

std::vector<std::string> findLayersWithOutliers(const RunPlan& plan, const LoadedModel& model, const Example& example,
                                                Channel& channel) {
    channel.reportProgress("Checking 8-bit matmuls");
    LayerTable layers = model.family->layersOf(Role::Denoiser);
    std::erase_if(layers, [](const auto& entry) { return !entry.second->weight.multipliesIn8Bits; });
    std::vector<std::string> plain;
    std::vector<std::string> disagreeing;
    try {
        for (const auto& [name, error] : measureErrors(plan, model, example, layers)) {
            if (error.defined() && error.item<double>() <= largestError)
                continue;
            plain.push_back(name);
            if (error.defined())
                disagreeing.push_back(name);
        }
    } catch (const c10::Error& error) {
        if (isOutOfMemory(error))
            throw;
        channel.notify(notices::FastPathFailed{notices::FastPath::EightBitMatmuls, firstLine(error.msg())});
        const auto names = layers | std::views::keys;
        return {names.begin(), names.end()};
    }
    if (!disagreeing.empty())
        channel.notify(notices::LayersLeftPlain{std::ssize(disagreeing), std::ssize(layers), disagreeing.front()});
    return plain;
}

void keepMatmulsPlain(const Family& model, const std::vector<std::string>& layers) {
    for (const auto& [name, layer] : model.layersOf(Role::Denoiser)) {
        if (std::ranges::binary_search(layers, name)) {
            layer->hasOutliers = true;
            layer->weight.multipliesIn8Bits = false;
        }
    }
}

} // namespace burnish
