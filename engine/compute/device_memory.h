#pragma once

#include <c10/core/Device.h>

// The memory of a device other than the CPU, which the desktop and other programs share.
namespace burnish {

struct DeviceMemory {
    uint64_t totalBytes = 0;
    uint64_t freeBytes = 0;
    uint64_t ownBytes = 0; // This process's tensors, and what LibTorch has cached for the next.

    // As it will be once this process has its context there.
    static DeviceMemory beforeContext(uint64_t totalBytes, uint64_t usedBytes);

    uint64_t othersBytes() const; // Of other programs.
    // What this process may hold in all, its context included. A margin is left for the others to grow into.
    uint64_t usableBytes() const;
};

DeviceMemory memoryOf(at::Device device);
// Of a GPU that another worker is to use, without taking any of it.
DeviceMemory unopenedMemoryOf(at::Device gpu);

// From now on, LibTorch reports a shortage rather than take the margin. Under WSL 2 the driver would report none: it
// spills to the host, and steps crawl.
void keepOutOfMargin(at::Device device);
void liftMemoryLimit(at::Device device) noexcept;

// Gives back what LibTorch has cached, on the device and pinned on the host. It does nothing on the CPU.
void releaseCachedMemory(at::Device device) noexcept;

// Whichever of LibTorch, CUDA, cuBLAS and cuDNN has run short.
bool isOutOfMemory(const c10::Error& error);

} // namespace burnish
