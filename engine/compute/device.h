#pragma once

#include "compute/arithmetic.h"

#include <c10/core/Device.h>
#include <string>

namespace burnish {

struct DeviceChoice {
    at::Device device = at::kCPU;
    std::string name;    // "CPU, 8 threads"
    std::string reason;  // A clause: "no NVIDIA driver is installed"
    std::string request; // Empty for the best at hand.
};

// `request` is "cpu", "cuda", "cuda:N", or empty for the best at hand. Also readies LibTorch for repeatable arithmetic
// on the calling thread, so call it there before any work on tensors. The request and threads of an `earlier` part of
// the run are taken again, unless others are asked for or this machine lacks them.
DeviceChoice chooseDevice(const std::string& request, const Arithmetic& earlier = {});

Arithmetic arithmeticOf(const DeviceChoice& choice);

} // namespace burnish
