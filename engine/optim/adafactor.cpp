#include "optim/adafactor.h"

#include <ATen/ATen.h>

namespace burnish {

Shapes Adafactor::stateOf(const Shape& weight) const {
    if (weight.size() < 2)
        return {{".step", {}}, {".exp_avg_sq", weight}};
    return {{".step", {}},
            {".exp_avg_sq_row", {weight[0]}},
            {".exp_avg_sq_col", {c10::multiply_integers(weight) / weight[0]}}};
}

// The gradient over the root of its mean square.
at::Tensor Adafactor::directionOf(const std::string& name, const at::Tensor& gradient) {
    const at::Tensor share = state().at(name + ".step").pow(-0.8);
    const auto averaged = [&](const char* suffix, const at::Tensor& squares) {
        return state().at(name + suffix).lerp_(squares + 1e-30, share);
    };
    if (gradient.dim() < 2)
        return gradient * averaged(".exp_avg_sq", gradient.square()).rsqrt();
    at::Tensor room = gradient.flatten(1).square();
    const at::Tensor rows = averaged(".exp_avg_sq_row", room.mean(1));
    const at::Tensor columns = averaged(".exp_avg_sq_col", room.mean(0));
    at::mul_out(room, gradient.flatten(1), (rows / rows.mean()).rsqrt().unsqueeze(1));
    return room.mul_(columns.rsqrt()).view(gradient.sizes());
}

at::Tensor Adafactor::step(const NamedTensors& tensors, double learningRate) {
    std::vector<at::Tensor> norms;
    for (const auto& [name, weight] : tensors) {
        const at::Tensor room = directionOf(name, weight.grad());
        const at::Tensor rootMeanSquare = room.norm() / std::sqrt(static_cast<double>(room.numel()));
        room.mul_(-learningRate / rootMeanSquare.clamp_min(1)).add_(weight, 1 - learningRate * settings().weightDecay);
        norms.push_back(replace(weight, room));
    }
    return at::stack(norms).sum(0);
}

} // namespace burnish
