#pragma once

#include "compute/autograd.h"

namespace burnish {

// A scope guard. While it lives, the first blocks with a gradient that this thread runs save only their inputs, and are
// recomputed in the backward pass (Chen et al. 2016). The gradients are bit-identical.
class GradientCheckpointing {
public:
    static constexpr int64_t allBlocks = INT64_MAX;

    explicit GradientCheckpointing(int64_t blocks);
    ~GradientCheckpointing();
    GradientCheckpointing(const GradientCheckpointing&) = delete;
    GradientCheckpointing& operator=(const GradientCheckpointing&) = delete;

    // How many blocks it has checkpointed so far.
    static int64_t blocksDone();

    // What `block` refers to must outlive the backward pass.
    static at::Tensor run(const std::function<at::Tensor(const Tensors&)>& block, Tensors inputs);
};

} // namespace burnish
