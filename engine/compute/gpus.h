#pragma once

#include "compute/cuda_requirements.h"

#include <c10/core/Device.h>

// This machine's NVIDIA GPUs.
namespace burnish {

// The requirements of the loaded LibTorch.
CudaRequirements cudaRequirements();

// Loads CUDA on the first call.
const CudaRuntime& cudaRuntime();

at::Device gpuDevice(size_t index);

// Why a device cannot be used.
struct DeviceProblem {
    std::string cause;   // A clause; empty if the device is usable.
    bool isFull = false; // Its VRAM is full, and nothing else is wrong.
};

// Runs a kernel on the device, since CUDA also lists GPUs that are busy or too old.
DeviceProblem probeDevice(at::Device device);

// "NVIDIA GeForce RTX 4090", "cpu"
std::string deviceModelName(at::Device device);

} // namespace burnish
