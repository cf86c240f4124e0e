#include "compute/gpus.h"

#include "core/installation.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <dlfcn.h>

namespace burnish {
namespace {

// Without this, cuBLAS may sum in another order each time. It is set before main(), while there is only one thread.
[[maybe_unused]] const int cublasSetting = setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0);

CudaReport loadCuda() {
    if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr)
        return {.problem = "no NVIDIA driver is installed"};
    const fs::path path = pluginsFolder() / "libburnish_cuda.so";
    if (!isFile(path))
        return {.problem = "this build's LibTorch has no CUDA"};

    void* plugin = dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL);
    if (plugin == nullptr)
        return {.problem = concat("the CUDA libraries did not load (", dlerror(), "); ./run fetches them")};
    CudaReport report;
    reinterpret_cast<decltype(&burnishReportCuda)>(dlsym(plugin, "burnishReportCuda"))(report);
    return report;
}

} // namespace

const CudaReport& cudaReport() {
    static const CudaReport report = loadCuda();
    return report;
}

at::Device gpuDevice(size_t index) {
    return {at::kCUDA, static_cast<at::DeviceIndex>(index)};
}

std::string obstacleToGpu(size_t index) {
    const std::vector<Gpu>& gpus = cudaReport().gpus;
    if (index >= gpus.size())
        return gpus.empty() ? cudaReport().problem : concat("the last GPU is cuda:", gpus.size() - 1);
    try {
        at::ones({1}, gpuDevice(index)).add(1).item<float>();
        return "";
    } catch (const c10::Error& error) {
        return concat(gpus[index].name, " cannot run LibTorch's kernels (", split(error.msg(), '\n').front(), ")");
    }
}

} // namespace burnish
