#include "core/error.h"
#include "optim/optimizer.h"
#include "optim/table.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// As torch.optim.SGD, whose weight decay is part of the gradient. The state is `.momentum_buffer`.
class Sgd final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateShapes(const Shape& weight) const override;

private:
    void step(const Stack& stack, double learningRate) override;
};

Shapes Sgd::stateShapes(const Shape& weight) const {
    return settings().momentum > 0 ? Shapes{{".step", {}}, {".momentum_buffer", weight}} : Shapes{{".step", {}}};
}

void Sgd::step(const Stack& stack, double learningRate) {
    const double momentum = settings().momentum;
    at::Tensor direction = stack.gradients.add(stack.weights, settings().weightDecay);
    if (momentum > 0) {
        const at::Tensor buffer = stateOf(stack, ".momentum_buffer").mul_(momentum).add_(direction);
        direction = settings().nesterov ? direction.add_(buffer, momentum) : buffer;
    }
    stack.weights.sub_(direction, learningRate);
}

void validateSgd(const Recipe& recipe) {
    if (recipe.optimizer.nesterov && recipe.optimizer.momentum == 0)
        throw badInput("`optimizer.nesterov` is a kind of momentum, but `optimizer.momentum` is 0.",
                       "Make that 0.9, or turn `optimizer.nesterov` off.")
            .about({"optimizer.nesterov", "optimizer.momentum"});
}

} // namespace

const OptimizerSpec* optimizers::sgd() {
    static const OptimizerSpec spec{
        .key = "sgd",
        .title = "SGD",
        .recipeKeys = {"optimizer.momentum", "optimizer.nesterov"},
        .otherNames = {"sgd", "sgdnesterov"},
        .similarNames = {"sgd"},
        .maxLearningRate = 10,
        .validate = validateSgd,
        .make = construct<Sgd>,
    };
    return &spec;
}

} // namespace burnish
