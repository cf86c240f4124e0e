#pragma once

#include "compute/cuda_plugin.h"

// Whether a driver and a GPU are new enough for the CUDA that LibTorch was built with.
namespace burnish {

struct CudaRequirements {
    int version = 0;    // CUDA's encoding: 13020 for 13.2. 0 for a LibTorch without CUDA.
    int capability = 0; // The lowest compute capability that it has kernels for.
};

// From LibTorch's record of its build: a version such as "13.2", and nvcc's flags, which older ones do not record.
CudaRequirements cudaRequirementsOf(const std::string& version, const std::string& compilerFlags);

std::string formatCudaVersion(int version);
std::string formatCapability(int capability);

// Each returns the problem and its remedy, with no full stop; or nothing, if all is well or a version is unknown.
std::string driverProblem(int driverVersion, const CudaRequirements& requirements);
std::string cardProblem(const Gpu& gpu, const CudaRequirements& requirements);

} // namespace burnish
