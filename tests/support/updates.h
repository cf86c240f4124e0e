#pragma once

#include "train/optimizer_step.h"

#include <ATen/ATen.h>

namespace burnish::testing {

// One update of a tensor on its own, which has its state already. Returns the update's norm over the weight's.
inline at::Tensor updateAlone(Optimizer& optimizer, const std::string& name, const at::Tensor& weight,
                              const at::Tensor& gradient, double learningRate) {
    const at::Tensor squares = optimizer.update({{&name, 1}, weight.unsqueeze(0), gradient.unsqueeze(0)}, learningRate);
    return (squares[0] / squares[1]).sqrt();
}

// A step's second half, for gradients that a test has made.
struct Updater {
    Updater(const std::vector<TrainedGroup>& groups, const OptimizerSettings& settings)
        : parameters(groups, Precision::Fp32, {}), optimizer(makeOptimizer(settings)) {
        parameters.prepare(*optimizer);
    }

    std::vector<GroupMetrics> apply(double clip, double lrFactor) const {
        const at::Tensor loss = at::zeros({1}, parameters.tensors().begin()->second.device());
        std::vector<GroupMetrics> groups = applyGradients(parameters, *optimizer, {clip, lrFactor}, loss).groups;
        parameters.clearGradients();
        return groups;
    }

    TrainedParameters parameters;
    std::unique_ptr<Optimizer> optimizer;
};

} // namespace burnish::testing
