#pragma once

#include "compute/cuda_needs.h"

#include <c10/core/Device.h>

// This machine's NVIDIA GPUs.
namespace burnish {

// Of the LibTorch that is running.
CudaNeeds cudaNeeds();

// Loads the GPU support, if that is not done.
const CudaReport& cudaReport();

at::Device gpuDevice(size_t index);

// Why a device cannot be used.
struct Obstacle {
    std::string cause;   // A clause; empty if it can be.
    bool isFull = false; // Then that is all that is wrong with it.
};

// CUDA also lists cards that are busy or too old for it, so this tries it.
Obstacle obstacleTo(at::Device device);

// "NVIDIA GeForce RTX 4090", "cpu"
std::string kindOf(at::Device device);

} // namespace burnish
