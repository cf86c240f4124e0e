#pragma once

#include "compute/cuda_plugin.h"

#include <c10/core/Device.h>

// This machine's NVIDIA GPUs.
namespace burnish {

// The first call loads CUDA, if there is a driver.
const CudaReport& cudaReport();

at::Device gpuDevice(size_t index);

// Why this GPU cannot be used, as a clause; empty if it can. CUDA also lists cards that are busy or too old for it.
std::string obstacleToGpu(size_t index);

} // namespace burnish
