#include "compute/cuda_plugin.h"

#include <cuda_runtime_api.h>

namespace burnish {

void burnishReportCuda(CudaReport& report) {
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    for (int index = 0; status == cudaSuccess && index < count; ++index) {
        cudaDeviceProp properties{};
        status = cudaGetDeviceProperties(&properties, index);
        if (status == cudaSuccess)
            report.gpuNames.emplace_back(properties.name);
    }
    if (report.gpuNames.empty())
        report.problem =
            std::string("CUDA reports: ") + cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
}

} // namespace burnish
