#pragma once

#include "compute/autograd.h"

namespace burnish {

// A scope guard. While it lives, the first blocks with a gradient that this thread runs save only their inputs, and are
// recomputed in the backward pass (Chen et al. 2016). The gradients are bit-identical.
class GradientCheckpointing {
public:
    // This is the leanest. With any other count, the blocks also keep what passes through keepOutput().
    static constexpr int64_t allBlocks = INT64_MAX;

    using Function = std::function<at::Tensor(const Tensors&)>;

    explicit GradientCheckpointing(int64_t blocks);
    ~GradientCheckpointing();
    GradientCheckpointing(const GradientCheckpointing&) = delete;
    GradientCheckpointing& operator=(const GradientCheckpointing&) = delete;

    // How many blocks it has checkpointed so far.
    static int64_t blocksDone();

    // What `block` refers to must outlive the backward pass.
    static at::Tensor run(const Function& block, Tensors inputs);
    // For an operator that is slow to recompute and small to keep, as attention is. It runs once, and its inputs are
    // freed and then put back. So it must save for its backward pass the very tensors that it is given.
    static at::Tensor keepOutput(const Function& operation, const Tensors& inputs);
};

} // namespace burnish
