#include "compute/device.h"

#include "compute/cpu_caching_allocator.h"
#include "compute/cuda_loader.h"
#include "compute/device_lease.h"
#include "compute/gpus.h"
#include "core/error.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <charconv>
#include <mutex>
#include <thread>

namespace burnish {
namespace {

constexpr size_t maxWorkers = 64;

// OpenMP's thread count is per calling thread.
void chooseThreads(int earlier, int localWorkers) {
    static const int defaultThreads = at::get_num_threads();
    const bool isSetByEnvironment =
        std::getenv("OMP_NUM_THREADS") != nullptr || std::getenv("MKL_NUM_THREADS") != nullptr;
    const bool fits = earlier > 0 && std::cmp_less_equal(earlier, std::thread::hardware_concurrency());
    at::get_num_threads(); // A thread's first call copies another thread's setting, so it must come first.
    if (isSetByEnvironment)
        at::set_num_threads(defaultThreads);
    else
        at::set_num_threads(fits ? earlier : std::max(1, std::min(defaultThreads, usableCores()) / localWorkers));
}

// Describes the first unusable device in a sentence. Only the first GPU is probed, since a CUDA context takes VRAM for
// good, and each other worker probes its own.
DeviceProblem firstDeviceProblem(const std::vector<at::Device>& devices) {
    for (const at::Device device : devices) {
        if (device != devices.front() && device.index() < std::ssize(cudaRuntime().gpus))
            continue;
        if (const auto [cause, isFull] = probeDevice(device); !cause.empty())
            return {concat("Cannot use ", device.str(), ": ", cause, "."), isFull};
    }
    return {};
}

// A full GPU does not fall back to the CPU, which would take a hundred times as long.
bool fallsBackToCpu(const DeviceProblem& problem) {
    return !problem.cause.empty() && !problem.isFull;
}

struct DeviceRequest {
    std::vector<at::Device> devices;
    std::string reason;
    std::string request;
};

DeviceRequest resolveRequest(const std::string& request, const std::string& earlier) {
    if (!request.empty())
        return {parseDevices(request), "that was asked for", request};
    if (!earlier.empty() && !fallsBackToCpu(firstDeviceProblem(parseDevices(earlier))))
        return {parseDevices(earlier), "that was asked for earlier in this run", earlier};
    const DeviceProblem problem = probeDevice(gpuDevice(0));
    return fallsBackToCpu(problem) ? DeviceRequest{{at::kCPU}, problem.cause}
                                   : DeviceRequest{{gpuDevice(0)}, "it is the first GPU"};
}

DeviceRequest resolveForLaunch(const std::string& request, const Launch& launch) {
    const size_t gpus = cudaRuntime().gpus.size();
    const std::string reason = "the launcher has started them";
    const bool seesOnlyItsOwn = gpus == 1 && environmentVariable("LOCAL_RANK").empty(); // Slurm's GPU binding.
    if (request == "cuda" || (request.empty() && gpus > 0))
        return {{gpuDevice(seesOnlyItsOwn ? 0 : launch.localRank)}, reason};
    const std::vector<at::Device> devices = parseDevices(request.empty() ? "cpu" : request);
    if (devices.size() == 1 && (!devices.front().is_cuda() || launch.localWorldSize == 1))
        return {devices, reason};
    if (std::ssize(devices) != launch.localWorldSize)
        throw badInput(concat("--devices names ", counted(std::ssize(devices), "device"),
                              ", but the launcher has started ", counted(launch.localWorldSize, "worker"), " here."),
                       "Name one for each, or leave out --devices.");
    return {{devices.at(launch.localRank)}, reason};
}

std::string nameOf(const std::vector<at::Device>& devices, int workers) {
    std::vector<std::string> names;
    for (const at::Device device : devices)
        if (!device.is_cpu())
            names.push_back(concat(deviceModelName(device), " (", device.str(), ")"));
    const std::string threads = counted(at::get_num_threads(), "thread");
    if (names.empty())
        return workers == 1 ? "CPU, " + threads : concat("CPU, ", workers, " workers of ", threads, " each");
    const int64_t others = workers - std::ssize(devices);
    return join(names, ", ") + (others > 0 ? " and " + counted(others, "other GPU") : "");
}

} // namespace

std::vector<at::Device> parseDevices(const std::string& request) {
    std::vector<at::Device> devices;
    for (const std::string& word : split(request, ',')) {
        const at::Device device = parseDevice(trimmed(word), request);
        if (!devices.empty() && device.type() != devices.front().type())
            throw badInput(concat("--devices `", request, "` mixes the CPU with GPUs, which would only wait for it."),
                           "Name only GPUs, or only the CPU.");
        if (device.is_cuda() && std::ranges::count(devices, device) > 0)
            throw badInput(concat("--devices names ", device.str(), " twice."), "Name each GPU once.");
        devices.push_back(device);
    }
    if (devices.size() > maxWorkers)
        throw badInput(concat("--devices names more than the limit of ", maxWorkers, " devices."), "Name fewer.");
    return devices;
}

at::Device parseDevice(std::string_view word, const std::string& request) {
    constexpr std::string_view prefix = "cuda:";
    if (word == "cpu")
        return at::kCPU;
    if (word == "cuda")
        return gpuDevice(0);
    if (c10::is_privateuse1_backend_registered() && word == c10::get_privateuse1_backend())
        return {at::kPrivateUse1, 0};
    if (word.starts_with(prefix)) {
        at::DeviceIndex index = 0;
        const char* end = word.data() + word.size();
        const auto result = std::from_chars(word.data() + prefix.size(), end, index);
        if (result.ec == std::errc() && result.ptr == end && index >= 0)
            return gpuDevice(index);
    }
    throw badInput(concat("--devices cannot be `", request, "`."),
                   "Name one device, as in cpu, cuda or cuda:1, or several, as in cuda:0,cuda:1 or cpu,cpu.");
}

DeviceChoice chooseDevices(const std::string& request, const NumericsFingerprint& earlier,
                           const std::optional<Launch>& launch) {
    static std::once_flag once;
    std::call_once(once, [] {
        loadGpuSupport();
        useArena();
        chooseKernels(true, false);
    });
    const DeviceRequest resolved =
        launch ? resolveForLaunch(request, *launch) : resolveRequest(request, earlier.requestedDevices);
    const DeviceProblem problem = firstDeviceProblem(resolved.devices);
    if (problem.isFull)
        throw Error(ErrorKind::OutOfGpuMemory, problem.cause,
                    "Close one of them, such as ComfyUI or a game, and try again. `nvidia-smi` lists them.");
    if (!problem.cause.empty())
        throw badInput(problem.cause, launch ? "Start one worker for each usable GPU, or give --devices cpu."
                                             : "Leave out --devices to use the best available device.");

    const int workers = launch ? launch->worldSize : static_cast<int>(resolved.devices.size());
    const int localWorkers = launch ? launch->localWorldSize : workers;
    chooseThreads(earlier.workers == workers ? earlier.threads : 0, localWorkers);
    const at::Device own = resolved.devices.front();
    if (own.is_cuda()) // Pinning memory and the like would otherwise create a context on cuda:0.
        c10::impl::VirtualGuardImpl(at::kCUDA).setDevice(own);
    return {own,
            nameOf(resolved.devices, workers),
            resolved.reason,
            resolved.request,
            workers,
            localWorkers,
            {resolved.devices.begin() + 1, resolved.devices.end()}};
}

DeviceChoice chooseDevice(const std::string& request) {
    if (request.find(',') != std::string::npos)
        throw badInput(concat("--devices cannot be `", request, "`: only training uses several."), "Name one device.");
    return chooseDevices(request);
}

NumericsFingerprint numericsOf(const DeviceChoice& choice) {
    return {deviceModelName(choice.device),
            at::get_cpu_capability(),
            BURNISH_LIBTORCH_VERSION,
            at::get_num_threads(),
            buildName(),
            choice.request,
            choice.workers,
            choice.usesFusedKernels};
}

} // namespace burnish
