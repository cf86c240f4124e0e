#include "compute/vram_budget.h"

#include "compute/gpus.h"
#include "core/hardware_monitor.h"

#include <ATen/core/CachingHostAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>

namespace burnish {
namespace {

constexpr uint64_t contextBytes = 300UL << 20U; // An estimate.

uint64_t minusMargin(uint64_t bytes) {
    return bytes - std::min(bytes, (256UL << 20U) + bytes / 50);
}

// After a sticky CUDA error every call fails, and the work that met it has already reported it.
void ignoringCudaErrors(const std::function<void()>& cleanup) {
    try {
        cleanup();
    } catch (const c10::Error&) { // NOLINT(bugprone-empty-catch)
    }
}

} // namespace

DeviceMemory DeviceMemory::beforeContext(uint64_t totalBytes, uint64_t usedBytes) {
    return {totalBytes, totalBytes - std::min(totalBytes, usedBytes + contextBytes)};
}

uint64_t DeviceMemory::othersBytes() const {
    return totalBytes - std::min(totalBytes, freeBytes + ownBytes + contextBytes);
}

uint64_t DeviceMemory::usableBytes() const {
    return minusMargin(totalBytes - othersBytes());
}

DeviceMemory memoryOf(at::Device device) {
    c10::DeviceAllocator* allocator = c10::getDeviceAllocator(device.type());
    const auto [free, total] = allocator->getMemoryInfo(device.index());
    return {total, free, static_cast<uint64_t>(allocator->getDeviceStats(device.index()).reserved_bytes[0].current)};
}

DeviceMemory memoryFromNvml(at::Device gpu) {
    const std::vector<GpuReading> readings = HardwareMonitor().read().gpus;
    return DeviceMemory::beforeContext(cudaRuntime().gpus.at(gpu.index()).bytes,
                                       gpu.index() < std::ssize(readings) ? readings[gpu.index()].usedBytes.value_or(0)
                                                                          : 0);
}

void reserveVramMargin(at::Device device) {
    if (!device.is_cuda())
        return;
    const DeviceMemory memory = memoryOf(device);
    cudaRuntime().setMemoryFraction(device.index(),
                                    static_cast<double>(minusMargin(memory.freeBytes + memory.ownBytes)) /
                                        static_cast<double>(memory.totalBytes));
}

void resetMemoryLimit(at::Device device) noexcept {
    if (device.is_cuda())
        ignoringCudaErrors([&] { cudaRuntime().setMemoryFraction(device.index(), 1); });
}

void releaseCachedMemory(at::Device device) noexcept {
    if (device.is_cpu())
        return;
    ignoringCudaErrors([&] {
        c10::getDeviceAllocator(device.type())->emptyCache();
        if (at::HostAllocator* pinned = at::getHostAllocator(device.type()))
            pinned->empty_cache();
    });
}

// Only LibTorch's own allocator has a type for it. cuDNN finds no engine when it cannot have a workspace.
bool isOutOfMemory(const c10::Error& error) {
    constexpr std::array<std::string_view, 6> patterns{
        "out of memory",      "ALLOC_FAILED", "ALLOCATION_FAILED", "`cublasCreate(handle)`", "unable to find an engine",
        "DefaultCPUAllocator"};
    return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
           std::ranges::any_of(
               patterns, [&](std::string_view pattern) { return error.msg().find(pattern) != std::string::npos; });
}

} // namespace burnish
