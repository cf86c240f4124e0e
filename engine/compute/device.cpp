#include "compute/device.h"

#include "compute/cuda_plugin.h"
#include "core/error.h"
#include "core/installation.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <charconv>
#include <dlfcn.h>
#include <mutex>

namespace burnish {
namespace {

CudaReport loadCuda() {
    if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr)
        return {.problem = "no NVIDIA driver is installed"};
    const fs::path path = pluginsFolder() / "libburnish_cuda.so";
    if (!isFile(path))
        return {.problem = "this build's LibTorch has no CUDA"};

    setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0); // Without it, cuBLAS may sum in another order each time.
    void* plugin = dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL);
    if (plugin == nullptr)
        return {.problem = concat("the CUDA libraries did not load (", dlerror(), "); ./run fetches them")};
    CudaReport report;
    reinterpret_cast<decltype(&burnishReportCuda)>(dlsym(plugin, "burnishReportCuda"))(report);
    return report;
}

const CudaReport& cuda() {
    static const CudaReport report = loadCuda();
    return report;
}

void makeRepeatable() {
    static std::once_flag once;
    std::call_once(once, [] {
        at::Context& context = at::globalContext();
        context.setDeterministicAlgorithms(true, false);
        context.setDeterministicFillUninitializedMemory(false); // Costs time, and we read no such memory.
        context.setDeterministicCuDNN(true);
        context.setBenchmarkCuDNN(false);
        context.setAllowTF32CuDNN(false);
    });
    at::init_num_threads(); // OpenMP keeps its settings for each thread.
}

DeviceChoice cpu(std::string reason) {
    return {at::kCPU, concat("CPU, ", counted(at::get_num_threads(), "thread")), std::move(reason)};
}

DeviceChoice gpu(size_t index, std::string reason) {
    const std::vector<std::string>& names = cuda().gpuNames;
    if (index >= names.size())
        throw badInput(concat("There is no cuda:", index, ": ",
                              names.empty() ? cuda().problem : concat("the last GPU is cuda:", names.size() - 1), "."),
                       "Leave out --devices to use the best device at hand.");
    const at::Device device(at::kCUDA, static_cast<at::DeviceIndex>(index));
    return {device, concat(names[index], " (", device.str(), ")"), std::move(reason)};
}

size_t gpuIndex(const std::string& request) {
    constexpr std::string_view prefix = "cuda:";
    size_t index = 0;
    if (request.starts_with(prefix)) {
        const char* end = request.data() + request.size();
        const auto result = std::from_chars(request.data() + prefix.size(), end, index);
        if (result.ec == std::errc() && result.ptr == end)
            return index;
    }
    if (request == "cuda")
        return 0;
    throw badInput(concat("--devices cannot be `", request, "`."), "Name one device: cpu, cuda or cuda:N.");
}

} // namespace

DeviceChoice chooseDevice(const std::string& request) {
    makeRepeatable();
    if (request.empty())
        return cuda().gpuNames.empty() ? cpu(cuda().problem) : gpu(0, "it is the first GPU");
    const std::string reason = "--devices asks for it";
    return request == "cpu" ? cpu(reason) : gpu(gpuIndex(request), reason);
}

Arithmetic arithmeticOf(at::Device device) {
    return {device.is_cuda() ? cuda().gpuNames.at(device.index()) : "cpu", at::get_cpu_capability(),
            BURNISH_LIBTORCH_VERSION, at::get_num_threads()};
}

} // namespace burnish
