#include "compute/gradient_checkpointing.h"

#include "compute/precision.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <c10/util/ScopeExit.h>
#include <deque>
#include <torch/csrc/autograd/autograd.h>

namespace burnish {
namespace {

using Block = GradientCheckpointing::Function;

// One block's kept operators, in order. Each is a graph of its own, from leaves that hold no memory meanwhile.
struct KeptOutputs {
    struct Operator {
        Tensors leaves;
        at::Tensor output;
    };

    std::deque<Operator> operators;
    bool isRecomputing = false;
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables)
thread_local int64_t blocksToCheckpoint = 0;
thread_local int64_t checkpointedBlocks = 0;
thread_local KeptOutputs* keptOutputs = nullptr; // Of the block that is running.
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

// Autograd calls a node only if it leads to a leaf, and a block's parameters are not among its inputs.
at::Tensor dummyLeaf() {
    return at::empty({0}).set_requires_grad(true);
}

at::Tensor runKeeping(const Block& block, const Tensors& inputs, KeptOutputs* kept) {
    keptOutputs = kept;
    const auto leaveBlock = c10::make_scope_exit([] { keptOutputs = nullptr; });
    return block(inputs);
}

// Recomputes the block and backpropagates through it. Each input's gradient is captured by a hook: a leaf's would get a
// new memory layout, which changes the order of later sums.
Tensors recomputeAndBackward(const Block& block, Tensors inputs, Precision precision,
                             const std::shared_ptr<KeptOutputs>& kept, const at::Tensor& gradient) {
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
        return runKeeping(block, inputs, kept.get());
    };
    if (kept)
        kept->isRecomputing = true;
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
    const auto kept = blocksToCheckpoint < allBlocks ? std::make_shared<KeptOutputs>() : nullptr;
    at::Tensor output = runKeeping(block, inputs, kept.get());
    if (!output.requires_grad())
        return output;
    ++checkpointedBlocks;
    Tensors dependencies = inputs;
    dependencies.push_back(dummyLeaf());
    return withBackward(
        output.detach(), dependencies,
        std::bind_front(recomputeAndBackward, block, inputs, Autocast::precisionOn(output.device()), kept));
}

at::Tensor GradientCheckpointing::keepOutput(const Function& operation, const Tensors& inputs) {
    if (keptOutputs == nullptr || std::ranges::none_of(inputs, needsGradient))
        return operation(inputs);
    std::deque<KeptOutputs::Operator>& operators = keptOutputs->operators;
    if (!keptOutputs->isRecomputing) {
        auto& [leaves, output] = operators.emplace_back();
        for (const at::Tensor& input : inputs)
            leaves.push_back(input.detach().set_requires_grad(true));
        output = operation(leaves);
        for (const at::Tensor& leaf : leaves)
            leaf.set_data(at::empty({0}, leaf.options()));
        return withBackward(output.detach(), inputs, {}); // The first pass's graph is never followed.
    }
    const KeptOutputs::Operator kept = std::move(operators.front());
    operators.pop_front();
    for (size_t index = 0; index < inputs.size(); ++index)
        kept.leaves[index].set_data(inputs[index].detach());
    return withBackward(kept.output.detach(), inputs, [kept](const at::Tensor& gradient) {
        return torch::autograd::grad({kept.output}, kept.leaves, {gradient});
    });
}

} // namespace burnish
