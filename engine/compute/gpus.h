#pragma once

#include "compute/cuda_needs.h"

#include <c10/core/Device.h>

// This machine's NVIDIA GPUs.
namespace burnish {

// Of the LibTorch that is running.
CudaNeeds cudaNeeds();

// The first call loads CUDA, if there is a driver that is new enough.
const CudaReport& cudaReport();

at::Device gpuDevice(size_t index);

// Why this GPU cannot be used, as a clause; empty if it can. CUDA also lists cards that are busy or too old for it.
std::string obstacleToGpu(size_t index);

} // namespace burnish
