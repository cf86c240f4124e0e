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
    at::Tensor step(const NamedTensors& tensors, double learningRate) override;
};

Shapes Lion::stateShapes(const Shape& weight) const {
    return {{".step", {}}, {".exp_avg", weight}};
}

at::Tensor Lion::step(const NamedTensors& tensors, double learningRate) {
    std::vector<at::Tensor> norms;
    for (const auto& [name, weight] : tensors) {
        const at::Tensor& mean = state().at(name + ".exp_avg");
        const at::Tensor update = mean.lerp(weight.grad(), 1 - settings().beta1).sign_();
        mean.lerp_(weight.grad(), 1 - settings().beta2);
        norms.push_back(
            applyUpdate(weight, update.mul_(-learningRate).add_(weight, 1 - learningRate * settings().weightDecay)));
    }
    return at::stack(norms).sum(0);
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
