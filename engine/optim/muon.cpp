#include "optim/optimizer.h"
#include "optim/table.h"

#include <ATen/ATen.h>
#include <cmath>

namespace burnish {
namespace {

// Five quintic Newton-Schulz iterations bring every singular value near 1. They run in fp32, which every device has.
at::Tensor orthogonalise(const at::Tensor& matrices) {
    if (matrices.size(1) > matrices.size(2)) // The Gram matrix is then of the shorter side.
        return orthogonalise(matrices.mT()).mT();
    at::Tensor result = matrices / matrices.norm(2, {1, 2}, true).clamp_min(1e-7);
    for (int iteration = 0; iteration < 5; ++iteration) {
        const at::Tensor gram = result.bmm(result.mT());
        result = at::baddbmm(result, at::baddbmm(gram, gram, gram, -4.775, 2.0315), result, 3.4445);
    }
    return result;
}

// Jordan et al. 2024: Nesterov momentum, orthogonalised. Each update is scaled to the RMS of AdamW's (Liu et al. 2025),
// so that AdamW's learning rates suit it. A convolution is a matrix with a row for each output channel. Biases, norms
// and other vectors get AdamW.
class Muon final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateShapes(const Shape& weight) const override {
        if (weight.size() >= 2 && weight.front() > 1)
            return {{".step", {}}, {".momentum_buffer", weight}};
        return {{".step", {}}, {".exp_avg", weight}, {".exp_avg_sq", weight}};
    }

private:
    void step(const Stack& stack, double learningRate) override {
        if (!state().contains(stack.names.front() + ".momentum_buffer")) {
            stepAdamW(forAdamW(stack), settings(), learningRate);
            return;
        }
        const double momentum = settings().momentum;
        const at::Tensor buffer = stateOf(stack, ".momentum_buffer").lerp_(stack.gradients, 1 - momentum);
        const at::Tensor update = orthogonalise(stack.gradients.lerp(buffer, momentum).flatten(2));
        const double scale = 0.2 * std::sqrt(static_cast<double>(std::max(update.size(1), update.size(2))));
        stack.weights.flatten(2).mul_(1 - learningRate * settings().weightDecay).sub_(update, learningRate * scale);
    }
};

} // namespace

const OptimizerSpec* optimizers::muon() {
    static const OptimizerSpec spec{
        .key = "muon",
        .title = "Muon",
        .recipeKeys = {"optimizer.momentum", "optimizer.beta1", "optimizer.beta2", "optimizer.epsilon"},
        .similarNames = {"muon"},
        .make = construct<Muon>,
    };
    return &spec;
}

} // namespace burnish
