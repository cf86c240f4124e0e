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
#include <thread>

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
}

// OpenMP keeps this for each calling thread.
void chooseThreads(int earlier) {
    static const int usual = at::get_num_threads();
    const bool asked = std::getenv("OMP_NUM_THREADS") != nullptr || std::getenv("MKL_NUM_THREADS") != nullptr;
    const bool fits = earlier > 0 && std::cmp_less_equal(earlier, std::thread::hardware_concurrency());
    at::get_num_threads(); // A thread's first call adopts another thread's setting, so that must not come later.
    at::set_num_threads(fits && !asked ? earlier : usual);
}

DeviceChoice cpu(std::string reason) {
    return {at::kCPU, concat("CPU, ", counted(at::get_num_threads(), "thread")), std::move(reason)};
}

at::Device cudaDevice(size_t index) {
    return {at::kCUDA, static_cast<at::DeviceIndex>(index)};
}

// Why this GPU cannot be used, as a clause; empty if it can. CUDA also lists cards that are busy or too old for it.
std::string obstacleTo(size_t index) {
    const std::vector<std::string>& names = cuda().gpuNames;
    if (index >= names.size())
        return names.empty() ? cuda().problem : concat("the last GPU is cuda:", names.size() - 1);
    try {
        at::ones({1}, cudaDevice(index)).add(1).item<float>();
        return "";
    } catch (const c10::Error& error) {
        return concat(names[index], " cannot run LibTorch's kernels (", split(error.msg(), '\n').front(), ")");
    }
}

DeviceChoice gpu(size_t index, std::string reason) {
    return {cudaDevice(index), concat(cuda().gpuNames.at(index), " (cuda:", index, ")"), std::move(reason)};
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

DeviceChoice honour(const std::string& request, const std::string& reason) {
    DeviceChoice choice = cpu(reason);
    if (request != "cpu") {
        const size_t index = gpuIndex(request);
        if (const std::string obstacle = obstacleTo(index); !obstacle.empty())
            throw badInput(concat("Cannot use cuda:", index, ": ", obstacle, "."),
                           "Leave out --devices to use the best device at hand.");
        choice = gpu(index, reason);
    }
    choice.request = request;
    return choice;
}

} // namespace

DeviceChoice chooseDevice(const std::string& request, const Arithmetic& earlier) {
    makeRepeatable();
    chooseThreads(earlier.threads);
    if (!request.empty())
        return honour(request, "--devices asks for it");
    if (const std::string& asked = earlier.devicesAsked;
        asked == "cpu" || (!asked.empty() && obstacleTo(gpuIndex(asked)).empty()))
        return honour(asked, "--devices chose it for this run");
    const std::string obstacle = obstacleTo(0);
    return obstacle.empty() ? gpu(0, "it is the first GPU") : cpu(obstacle);
}

Arithmetic arithmeticOf(const DeviceChoice& choice) {
    return {choice.device.is_cuda() ? cuda().gpuNames.at(choice.device.index()) : "cpu",
            at::get_cpu_capability(),
            BURNISH_LIBTORCH_VERSION,
            at::get_num_threads(),
            buildName(),
            choice.request};
}

} // namespace burnish
