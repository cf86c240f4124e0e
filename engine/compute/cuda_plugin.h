#pragma once

#include "compute/graph_recorder.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

// The boundary with libburnish_cuda.so. Loading the plugin brings in libtorch_cuda.so, which registers the back end.
namespace burnish {

struct Gpu {
    std::string name;
    uint64_t bytes = 0;
    int capability = 0; // 86 for 8.6

    bool hasBf16() const { return capability >= 80; } // And TF32.
    bool hasFp8() const { return capability >= 89; }
};

struct KernelGrid {
    unsigned blocks;
    unsigned rowsPerBlock;
    unsigned threadsPerRow;
};

struct CudaRuntime {
    std::vector<Gpu> gpus;
    std::string problem;         // Why no GPU was found, as a clause.
    int driverVersion = 0;       // The newest CUDA that the driver knows: 13020 for 13.2. 0 without one.
    int runtimeVersion = 0;      // 0 unless the CUDA libraries are loaded.
    bool needsLibraries = false; // Only the download of the CUDA libraries is missing.
    std::function<void(int gpu, double shareOfTotal)> setMemoryFraction; // set_per_process_memory_fraction
    std::function<std::vector<void*>(const std::string& cubin, std::span<const char* const> names)> loadKernels;
    // On that GPU's current stream. The kernel takes one struct.
    std::function<void(int gpu, void* kernel, KernelGrid grid, void* argument)> launchKernel;
    std::function<std::unique_ptr<GraphRecorder>(int gpu)> makeGraphRecorder;
};

extern "C" void burnishReportCuda(CudaRuntime& report);

} // namespace burnish
