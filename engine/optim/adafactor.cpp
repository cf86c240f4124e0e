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
    void step(const Stack& stack, double learningRate) override;
    at::Tensor directionOf(const Stack& stack) const;
};

Shapes Adafactor::stateShapes(const Shape& weight) const {
    if (weight.size() < 2)
        return {{".step", {}}, {".exp_avg_sq", weight}};
    return {{".step", {}},
            {".exp_avg_sq_row", {weight[0]}},
            {".exp_avg_sq_col", {c10::multiply_integers(weight) / weight[0]}}};
}

// The gradient over the root of its mean square: [names, values]
at::Tensor Adafactor::directionOf(const Stack& stack) const {
    const at::Tensor oneMinusBeta2 = stepOf(stack).pow(-0.8);
    const auto averaged = [&](const char* suffix, const at::Tensor& squares) {
        return stateOf(stack, suffix).lerp_(squares + 1e-30, oneMinusBeta2);
    };
    if (stack.gradients.dim() < 3)
        return stack.gradients * averaged(".exp_avg_sq", stack.gradients.square()).rsqrt();
    const at::Tensor matrices = stack.gradients.flatten(2);
    at::Tensor update = matrices.square();
    const at::Tensor rows = averaged(".exp_avg_sq_row", update.mean(2));
    const at::Tensor columns = averaged(".exp_avg_sq_col", update.mean(1));
    at::mul_out(update, matrices, (rows / rows.mean(1, true)).rsqrt().unsqueeze(2));
    return update.mul_(columns.rsqrt().unsqueeze(1)).flatten(1);
}

void Adafactor::step(const Stack& stack, double learningRate) {
    const at::Tensor update = directionOf(stack);
    const at::Tensor rootMeanSquares = update.norm(2, 1, true) / std::sqrt(static_cast<double>(update.size(1)));
    stack.weights.flatten(1)
        .mul_(1 - learningRate * settings().weightDecay)
        .addcdiv_(update, rootMeanSquares.clamp_min(1), -learningRate);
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
