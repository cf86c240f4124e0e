#pragma once

#include "compute/autograd.h"

namespace burnish {

// A scope guard. While it is on, this thread's blocks save only their inputs, and are recomputed in the backward pass
// (Chen et al. 2016). The gradients are bit-identical.
class GradientCheckpointing {
public:
    explicit GradientCheckpointing(bool isOn);
    ~GradientCheckpointing();
    GradientCheckpointing(const GradientCheckpointing&) = delete;
    GradientCheckpointing& operator=(const GradientCheckpointing&) = delete;

    // What `block` refers to must outlive the backward pass.
    static at::Tensor run(const std::function<at::Tensor(const Tensors&)>& block, Tensors inputs);
};

} // namespace burnish
