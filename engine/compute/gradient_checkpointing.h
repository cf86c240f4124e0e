#pragma once

#include "compute/autograd.h"

namespace burnish {

// While one that is on lives, this thread's blocks keep only their inputs, and run again in the backward pass (Chen et
// al. 2016). The gradients are the same to the last bit.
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
