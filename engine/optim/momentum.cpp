#include "optim/momentum.h"

#include <ATen/ATen.h>

namespace burnish {

Shapes Sgd::stateOf(const Shape& weight) const {
    return settings().momentum > 0 ? Shapes{{".step", {}}, {".momentum_buffer", weight}} : Shapes{{".step", {}}};
}

at::Tensor Sgd::step(const NamedTensors& tensors, double learningRate) {
    const double momentum = settings().momentum;
    std::vector<at::Tensor> norms;
    for (const auto& [name, weight] : tensors) {
        at::Tensor direction = weight.grad().add(weight, settings().weightDecay);
        if (momentum > 0) {
            const at::Tensor buffer = state().at(name + ".momentum_buffer").mul_(momentum).add_(direction);
            direction = settings().nesterov ? direction.add_(buffer, momentum) : buffer;
        }
        norms.push_back(replace(weight, weight.sub(direction, learningRate)));
    }
    return at::stack(norms).sum(0);
}

Shapes Lion::stateOf(const Shape& weight) const {
    return {{".step", {}}, {".exp_avg", weight}};
}

at::Tensor Lion::step(const NamedTensors& tensors, double learningRate) {
    std::vector<at::Tensor> norms;
    for (const auto& [name, weight] : tensors) {
        const at::Tensor& mean = state().at(name + ".exp_avg");
        const at::Tensor room = mean.lerp(weight.grad(), 1 - settings().beta1).sign_();
        mean.lerp_(weight.grad(), 1 - settings().beta2);
        norms.push_back(
            replace(weight, room.mul_(-learningRate).add_(weight, 1 - learningRate * settings().weightDecay)));
    }
    return at::stack(norms).sum(0);
}

} // namespace burnish
