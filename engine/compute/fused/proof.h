#pragma once

#include <c10/core/Device.h>
#include <string>

namespace burnish {

// Compares the fused kernels with LibTorch's plain operators on that device, forward and backward and in each
// precision that it has, and enables them if all agree. Otherwise it returns what went wrong, as a clause. It compares
// once in a process, and never on the CPU, where the tests have.
std::string proveFusedKernels(at::Device device);

// Keeps even proven kernels from use, as for the resume of a run that did without.
void allowFusedKernels(bool isAllowed);
// For tests.
void forgetFusedKernelProofs();

} // namespace burnish
