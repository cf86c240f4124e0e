#pragma once

#include "compute/fused/launch.h"

// The formulas on an NVIDIA GPU. NVRTC compiles them on first use, so building Burnish needs no nvcc.
namespace burnish {

// The cubin of all formulas for one type of activations. Throws with NVRTC's log.
std::string compileFormulas(at::ScalarType type, int capability);

void launchOnGpu(const KernelCall& call);

} // namespace burnish
