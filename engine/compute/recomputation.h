#pragma once

#include "compute/derivative.h"

namespace burnish {

// While one that is on lives, this thread's blocks keep only their inputs, and run again in the backward pass (Chen et
// al. 2016). The gradients are the same to the last bit.
class Recomputation {
public:
    explicit Recomputation(bool isOn);
    ~Recomputation();
    Recomputation(const Recomputation&) = delete;
    Recomputation& operator=(const Recomputation&) = delete;

    // What `block` refers to must outlive the backward pass.
    static at::Tensor run(const std::function<at::Tensor(const Tensors&)>& block, Tensors inputs);
};

} // namespace burnish
