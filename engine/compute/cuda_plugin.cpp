#include "compute/cuda_plugin.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <cuda_runtime_api.h>

namespace burnish {

void burnishReportCuda(CudaRuntime& report) {
    report.setMemoryFraction = [](int gpu, double shareOfTotal) {
        c10::cuda::CUDACachingAllocator::setMemoryFraction(shareOfTotal, static_cast<c10::DeviceIndex>(gpu));
    };
    cudaRuntimeGetVersion(&report.runtimeVersion);
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    for (int index = 0; status == cudaSuccess && index < count; ++index) {
        cudaDeviceProp properties{};
        status = cudaGetDeviceProperties(&properties, index);
        if (status == cudaSuccess)
            report.gpus.push_back(
                {properties.name, properties.totalGlobalMem, 10 * properties.major + properties.minor});
    }
    if (report.gpus.empty())
        report.problem =
            std::string("CUDA reports: ") + cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
}

} // namespace burnish
