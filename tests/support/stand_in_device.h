#pragma once

#include <cstdint>

// A device for finding placement faults without a GPU. It computes with the CPU's kernels, but is as strict as CUDA: an
// operator refuses tensors from two devices, and reading through a data pointer is a segmentation fault.
namespace burnish::testing {

inline constexpr const char* standInName = "standin";

// Call it once, before any work on tensors. From then on, LibTorch takes it for the process's accelerator.
void registerStandIn();

// How often the host has asked for its values so far. Each time, a GPU would first finish all its work.
int64_t standInReads();

} // namespace burnish::testing
