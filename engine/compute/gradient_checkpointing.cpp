#include "compute/gradient_checkpointing.h"

#include "compute/precision.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

using Block = std::function<at::Tensor(const Tensors&)>;

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables)
thread_local int64_t blocksToCheckpoint = 0;
thread_local int64_t checkpointedBlocks = 0;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

// Autograd calls a node only if it leads to a leaf, and a block's parameters are not among its inputs.
at::Tensor dummyLeaf() {
    return at::empty({0}).set_requires_grad(true);
}

// Recomputes the block and backpropagates through it. Each input's gradient is captured by a hook: a leaf's would get a
// new memory layout, which changes the order of later sums.
Tensors recomputeAndBackward(const Block& block, Tensors inputs, Precision precision, const at::Tensor& gradient) {
    const at::AutoGradMode enableGrad(true);
    Tensors gradients(inputs.size() + 1);
    for (size_t index = 0; index < inputs.size(); ++index) {
        const auto catchGradient = [&caught = gradients[index]](const at::Tensor& each) {
            caught = each;
            return Tensors(1);
        };
        if (needsGradient(inputs[index]))
            inputs[index] = withBackward(inputs[index].detach(), {dummyLeaf()}, catchGradient);
    }
    const auto forward = [&] {
        const Autocast autocast(gradient.device(), precision);
        return block(inputs);
    };
    forward().backward(gradient);
    return gradients;
}

} // namespace

GradientCheckpointing::GradientCheckpointing(int64_t blocks) {
    blocksToCheckpoint = blocks;
    checkpointedBlocks = 0;
}

GradientCheckpointing::~GradientCheckpointing() {
    blocksToCheckpoint = 0;
}

int64_t GradientCheckpointing::blocksDone() {
    return checkpointedBlocks;
}

at::Tensor GradientCheckpointing::run(const Block& block, Tensors inputs) {
    if (checkpointedBlocks >= blocksToCheckpoint) {
        // The alias sums a block's contributions to an input's gradient first, in the same order as recomputation does.
        for (at::Tensor& input : inputs)
            if (needsGradient(input))
                input = input.alias();
        return block(inputs);
    }

    // Run with autograd on, to learn whether the block has trainable parameters.
    at::Tensor output = block(inputs);
    if (!output.requires_grad())
        return output;
    ++checkpointedBlocks;
    Tensors dependencies = inputs;
    dependencies.push_back(dummyLeaf());
    return withBackward(output.detach(), dependencies,
                        std::bind_front(recomputeAndBackward, block, inputs, Autocast::precisionOn(output.device())));
}

} // namespace burnish
