#include "optim/optimizer.h"
#include "optim/table.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// Chen et al. 2023: the update is the sign of the momentum times the learning rate. The state is `.exp_avg`.
class Lion final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateShapes(const Shape& weight) const override;

private:
    void step(const Stack& stack, double learningRate) override;
};

Shapes Lion::stateShapes(const Shape& weight) const {
    return {{".step", {}}, {".exp_avg", weight}};
}

void Lion::step(const Stack& stack, double learningRate) {
    const at::Tensor means = stateOf(stack, ".exp_avg");
    stack.weights.mul_(1 - learningRate * settings().weightDecay)
        .sub_(means.lerp(stack.gradients, 1 - settings().beta1).sign_(), learningRate);
    means.lerp_(stack.gradients, 1 - settings().beta2);
}

} // namespace

const OptimizerSpec* optimizers::lion() {
    static const OptimizerSpec spec{
        .key = "lion",
        .title = "Lion",
        .recipeKeys = {"optimizer.beta1", "optimizer.beta2"},
        .otherNames = {"lion"},
        .similarNames = {"lion", "tiger", "signsgd"},
        .make = construct<Lion>,
    };
    return &spec;
}

} // namespace burnish
