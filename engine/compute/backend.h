#pragma once

#include "compute/fused/launch.h"
#include "compute/graph_recorder.h"

namespace burnish {

// What Burnish needs of an accelerator beyond LibTorch's operators.
struct Backend {
    std::function<void(const KernelCall&)> launch;
    std::function<std::unique_ptr<GraphRecorder>(at::Device)> makeGraphRecorder;
};

// CUDA's is built in. That of LibTorch's PrivateUse1 is for whoever registers such a device to set.
Backend& backendOf(at::Device device);

} // namespace burnish
