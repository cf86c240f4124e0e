#include "optim/optimizer.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// Shazeer and Stern 2018, with an external learning rate: transformers' Adafactor with `scale_parameter` and
// `relative_step` off. It has no first moment, and factorises a matrix's second moment into `.exp_avg_sq_row` and
// `.exp_avg_sq_col`. A convolution counts as a matrix with a row for each output channel.
class Adafactor final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateShapes(const Shape& weight) const override;

private:
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;
    at::Tensor directionOf(const std::string& name, const at::Tensor& gradient);
};

Shapes Adafactor::stateShapes(const Shape& weight) const {
    if (weight.size() < 2)
        return {{".step", {}}, {".exp_avg_sq", weight}};
    return {{".step", {}},
            {".exp_avg_sq_row", {weight[0]}},
            {".exp_avg_sq_col", {c10::multiply_integers(weight) / weight[0]}}};
}

// The gradient over the root of its mean square.
at::Tensor Adafactor::directionOf(const std::string& name, const at::Tensor& gradient) {
    const at::Tensor oneMinusBeta2 = state().at(name + ".step").pow(-0.8);
    const auto averaged = [&](const char* suffix, const at::Tensor& squares) {
        return state().at(name + suffix).lerp_(squares + 1e-30, oneMinusBeta2);
    };
    if (gradient.dim() < 2)
        return gradient * averaged(".exp_avg_sq", gradient.square()).rsqrt();
    at::Tensor update = gradient.flatten(1).square();
    const at::Tensor rows = averaged(".exp_avg_sq_row", update.mean(1));
    const at::Tensor columns = averaged(".exp_avg_sq_col", update.mean(0));
    at::mul_out(update, gradient.flatten(1), (rows / rows.mean()).rsqrt().unsqueeze(1));
    return update.mul_(columns.rsqrt()).view(gradient.sizes());
}

at::Tensor Adafactor::step(const NamedTensors& tensors, double learningRate) {
    std::vector<at::Tensor> norms;
    for (const auto& [name, weight] : tensors) {
        const at::Tensor update = directionOf(name, weight.grad());
        const at::Tensor rootMeanSquare = update.norm() / std::sqrt(static_cast<double>(update.numel()));
        update.mul_(-learningRate / rootMeanSquare.clamp_min(1))
            .add_(weight, 1 - learningRate * settings().weightDecay);
        norms.push_back(applyUpdate(weight, update));
    }
    return at::stack(norms).sum(0);
}

} // namespace

const OptimizerSpec* optimizers::adafactor() {
    static const OptimizerSpec spec{
        .key = "adafactor",
        .title = "Adafactor",
        .otherNames = {"adafactor"},
        .make = construct<Adafactor>,
    };
    return &spec;
}

} // namespace burnish
