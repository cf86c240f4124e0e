#pragma once

#include <c10/core/Device.h>

// A GPU's VRAM, which the desktop and other programs share.
namespace burnish {

struct DeviceMemory {
    uint64_t totalBytes = 0;
    uint64_t freeBytes = 0;
    uint64_t ownBytes = 0; // Reserved by LibTorch's caching allocator.

    // The estimate for when this process has created its CUDA context.
    static DeviceMemory beforeContext(uint64_t totalBytes, uint64_t usedBytes);

    uint64_t othersBytes() const; // VRAM used by other programs.
    // What this process may hold in all, its context included. A margin is left for the others to grow into.
    uint64_t usableBytes() const;
};

DeviceMemory memoryOf(at::Device device);
// For another worker's GPU: NVML needs no CUDA context.
DeviceMemory memoryFromNvml(at::Device gpu);

// Caps LibTorch's allocator, so that it throws out-of-memory rather than use the margin. Under WSL 2 the driver would
// instead spill to RAM, and steps would crawl.
void reserveVramMargin(at::Device device);
void resetMemoryLimit(at::Device device) noexcept;

// torch.cuda.empty_cache, for pinned host memory too. It does nothing on the CPU.
void releaseCachedMemory(at::Device device) noexcept;

// Recognises the out-of-memory errors of LibTorch, CUDA, cuBLAS and cuDNN.
bool isOutOfMemory(const c10::Error& error);

} // namespace burnish
