#include "compute/gpus.h"

#include "core/installation.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <caffe2/core/common.h>
#include <dlfcn.h>

namespace burnish {
namespace {

// Without this, cuBLAS may sum in another order each time. It is set before main(), while there is only one thread.
[[maybe_unused]] const int cublasSetting = setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0);

// Returns why there are no GPUs, if there are none.
std::string askPlugin(CudaReport& report) {
    const fs::path path = pluginsFolder() / "libburnish_cuda.so";
    if (!isFile(path))
        return cudaNeeds().version == 0
                   ? "this build's LibTorch has no CUDA"
                   : "this build lacks its CUDA plugin; set CUDA_HOME to a CUDA toolkit and build again";
    void* plugin = dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL);
    if (plugin == nullptr)
        return concat("the CUDA libraries did not load (", dlerror(), "); ./run fetches them");
    reinterpret_cast<decltype(&burnishReportCuda)>(dlsym(plugin, "burnishReportCuda"))(report);
    return report.problem;
}

// The driver is asked first, since fetching the CUDA libraries would not help one that is too old.
CudaReport loadCuda() {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (driver == nullptr)
        return {.problem = "no NVIDIA driver is installed"};
    CudaReport report;
    if (void* getVersion = dlsym(driver, "cuDriverGetVersion"))
        reinterpret_cast<int (*)(int*)>(getVersion)(&report.driverVersion);
    report.problem = obstacleOfDriver(report.driverVersion, cudaNeeds());
    if (report.problem.empty())
        report.problem = askPlugin(report);
    return report;
}

} // namespace

CudaNeeds cudaNeeds() {
    std::map<std::string, std::string> options = caffe2::GetBuildOptions();
    return cudaNeedsOf(options["CUDA_VERSION"], options["CUDA_FLAGS"]);
}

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
    if (std::string obstacle = obstacleOfCard(gpus[index], cudaNeeds()); !obstacle.empty())
        return obstacle;
    try {
        at::ones({1}, gpuDevice(index)).add(1).item<float>();
        return "";
    } catch (const c10::Error& error) {
        return concat(gpus[index].name, " cannot run LibTorch's kernels (", split(error.msg(), '\n').front(), ")");
    }
}

} // namespace burnish
