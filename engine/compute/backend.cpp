#include "compute/backend.h"

#include "compute/fused/gpu_kernels.h"
#include "compute/gpus.h"

namespace burnish {

Backend& backendOf(at::Device device) {
    static Backend cuda{launchOnGpu, [](at::Device gpu) { return cudaRuntime().makeGraphRecorder(gpu.index()); }};
    static Backend other;
    return device.is_cuda() ? cuda : other;
}

} // namespace burnish
