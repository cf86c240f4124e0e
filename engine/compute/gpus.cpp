#include "compute/gpus.h"

#include "compute/cuda_loader.h"
#include "compute/vram_budget.h"
#include "core/cuda_libraries.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/shared_library.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <c10/core/AllocatorConfig.h>
#include <caffe2/core/common.h>

namespace burnish {
namespace {

// Preloads the libraries that LibTorch needs by soname, in dependency order. Returns the first dlopen error.
std::string loadFetchedLibraries(const fs::path& folder) {
    for (const char* name :
         {"libnvJitLink", "libnvrtc-builtins", "libnvrtc", "libcublasLt", "libcublas", "libcusparse", "libcusparseLt",
          "libcusolver", "libcufft", "libcufile", "libcudnn", "libnccl", "libnvshmem_host"})
        for (const fs::path& file : entriesOf(folder))
            if (file.filename().string().starts_with(concat(name, ".so")))
                if (const Library library(file, Library::Symbols::Shared); !library.isLoaded())
                    return library.problem();
    return "";
}

// Why the CUDA libraries would not help, as far as the driver alone can tell. Its other failures may pass with a
// reboot.
std::string checkGpusThroughDriver(const Library& driver) {
    constexpr int noDevice = 100;
    constexpr int majorCapability = 75;
    constexpr int minorCapability = 76;
    if (const auto start = driver.function<int(unsigned)>("cuInit"); start != nullptr && start(0) == noDevice)
        return "the NVIDIA driver finds no GPU";
    std::vector<Gpu> cards;
    int count = 0;
    driver.call("cuDeviceGetCount", &count);
    for (int index = 0, card = 0, major = 0, minor = 0; index < count; ++index) {
        std::array<char, 256> name{};
        if (driver.call("cuDeviceGet", &card, index) &&
            driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size()), card) &&
            driver.call("cuDeviceGetAttribute", &major, majorCapability, card) &&
            driver.call("cuDeviceGetAttribute", &minor, minorCapability, card))
            cards.push_back({.name = name.data(), .capability = 10 * major + minor});
    }
    return cards.empty() ? "" : cardProblem(std::ranges::max(cards, {}, &Gpu::capability), cudaRequirements());
}

// Returns why there are no GPUs, if there are none.
std::string queryPlugin(const Library& driver, CudaRuntime& report) {
    const fs::path path = pluginsFolder() / "libburnish_cuda.so";
    if (!isFile(path))
        return cudaRequirements().version == 0
                   ? "this build's LibTorch has no CUDA"
                   : "this build lacks its CUDA plugin; set CUDA_HOME to a CUDA toolkit and build again";
    const CudaLibraries libraries = pinnedCudaLibraries();
    std::string problem = loadFetchedLibraries(libraries.folder);
    if (problem.empty()) {
        const Library plugin(path, Library::Symbols::Shared);
        if (const auto query = plugin.function<decltype(burnishReportCuda)>("burnishReportCuda")) {
            query(report);
            return report.problem;
        }
        problem = plugin.problem();
    }
    if (libraries.wheels.empty())
        return concat("the CUDA libraries did not load (", problem, ")");
    if (libraries.areFetched())
        return concat("the CUDA libraries did not load (", problem, "); if programs may run from that drive, delete ",
                      libraries.folder, " and fetch them again with `burnish fetch-cuda`");
    if (std::string reason = checkGpusThroughDriver(driver); !reason.empty())
        return reason;
    report.needsLibraries = true;
    return concat("the GPU needs the CUDA libraries; `burnish fetch-cuda` downloads them (",
                  formatBytes(libraries.downloadBytes()), ")");
}

// expandable_segments keeps buckets of many sizes from fragmenting VRAM. It needs the driver's virtual memory API,
// which is unreliable under WSL 2. The user's own allocator settings win.
void useExpandableSegments(const Library& driver, size_t gpus) {
    constexpr int managesVirtualMemory = 102;
    bool isPossible = !isUnderWsl() && environmentVariable("PYTORCH_ALLOC_CONF").empty() &&
                      environmentVariable("PYTORCH_CUDA_ALLOC_CONF").empty();
    for (int index = 0, card = 0, isSupported = 0; std::cmp_less(index, gpus); ++index)
        isPossible = isPossible && driver.call("cuDeviceGet", &card, index) &&
                     driver.call("cuDeviceGetAttribute", &isSupported, managesVirtualMemory, card) && isSupported != 0;
    if (isPossible)
        c10::CachingAllocator::setAllocatorSettings("expandable_segments:True");
}

// The driver is asked first, since fetching the CUDA libraries would not help one that is too old.
CudaRuntime loadCuda() {
    const Library driver("libcuda.so.1");
    if (!driver.isLoaded())
        return {.problem = "no NVIDIA driver is installed"};
    CudaRuntime report;
    driver.call("cuDriverGetVersion", &report.driverVersion);
    report.problem = driverProblem(report.driverVersion, cudaRequirements());
    if (report.problem.empty())
        report.problem = queryPlugin(driver, report);
    if (!report.gpus.empty())
        useExpandableSegments(driver, report.gpus.size());
    return report;
}

} // namespace

CudaRequirements cudaRequirements() {
    std::map<std::string, std::string> options = caffe2::GetBuildOptions();
    return cudaRequirementsOf(options["CUDA_VERSION"], options["CUDA_FLAGS"]);
}

const CudaRuntime& cudaRuntime() {
    static const CudaRuntime report = loadCuda();
    return report;
}

void loadGpuSupport() {
    cudaRuntime();
}

at::Device gpuDevice(size_t index) {
    return {at::kCUDA, static_cast<at::DeviceIndex>(index)};
}

DeviceProblem probeDevice(at::Device device) {
    if (device.is_cpu())
        return {};
    if (device.is_cuda()) {
        const std::vector<Gpu>& gpus = cudaRuntime().gpus;
        if (device.index() >= std::ssize(gpus))
            return {gpus.empty() ? cudaRuntime().problem : concat("the last GPU is cuda:", gpus.size() - 1)};
        if (const std::string cause = cardProblem(gpus[device.index()], cudaRequirements()); !cause.empty())
            return {cause};
    }
    try {
        at::ones({1}, device).add(1).item<float>();
        return {};
    } catch (const c10::Error& error) {
        if (isOutOfMemory(error))
            return {concat("other programs have filled the memory of the ", deviceModelName(device)), true};
        return {concat(deviceModelName(device), " cannot run LibTorch's kernels (", firstLine(error.msg()), ")")};
    }
}

std::string deviceModelName(at::Device device) {
    return device.is_cuda() ? cudaRuntime().gpus.at(device.index()).name : c10::DeviceTypeName(device.type(), true);
}

} // namespace burnish
