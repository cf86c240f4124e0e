#include "optim/optimizer.h"
#include "optim/table.h"

#include <ATen/ATen.h>
#include <cmath>

namespace burnish {
namespace {

// Five quintic Newton-Schulz iterations bring every singular value near 1. They run in fp32, which every device has.
at::Tensor orthogonalise(const at::Tensor& matrix) {
    if (matrix.size(0) > matrix.size(1)) // The Gram matrix is then of the shorter side.
        return orthogonalise(matrix.t()).t();
    at::Tensor result = matrix / matrix.norm().clamp_min(1e-7);
    for (int iteration = 0; iteration < 5; ++iteration) {
        const at::Tensor gram = result.mm(result.t());
        result = at::addmm(result, at::addmm(gram, gram, gram, -4.775, 2.0315), result, 3.4445);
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
    at::Tensor step(const NamedTensors& tensors, double learningRate) override {
        Tensors norms;
        AdamWLists vectors;
        for (const auto& [name, weight] : tensors) {
            if (const auto buffer = state().find(name + ".momentum_buffer"); buffer != state().end())
                norms.push_back(stepMatrix(weight, buffer->second, learningRate));
            else
                addToAdamW(vectors, name, weight);
        }
        if (!vectors.weights.empty())
            norms.push_back(stepAdamW(vectors, settings(), learningRate));
        return at::stack(norms).sum(0);
    }

    at::Tensor stepMatrix(const at::Tensor& weight, const at::Tensor& buffer, double learningRate) const {
        const double momentum = settings().momentum;
        buffer.lerp_(weight.grad(), 1 - momentum);
        const at::Tensor update = orthogonalise(weight.grad().lerp(buffer, momentum).flatten(1));
        const double scale = 0.2 * std::sqrt(static_cast<double>(std::ranges::max(update.sizes())));
        return applyUpdate(weight, weight.mul(1 - learningRate * settings().weightDecay)
                                       .sub_(update.reshape(weight.sizes()), learningRate * scale));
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
