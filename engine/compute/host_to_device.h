#pragma once

#include "compute/vram_budget.h"

#include <ATen/core/Tensor.h>

namespace burnish {

// Pins a tensor, so that its copy to the device can be asynchronous. The system limits pinned memory, WSL 2 severely;
// past that the tensor stays pageable, which is only slower.
inline at::Tensor pinForUpload(const at::Tensor& onHost, at::Device device) {
    try {
        return device.is_cpu() || device.is_meta() ? onHost : onHost.pin_memory();
    } catch (const c10::Error& error) {
        if (!isOutOfMemory(error))
            throw;
        return onHost;
    }
}

inline at::Tensor upload(const at::Tensor& onHost, at::Device device) {
    return pinForUpload(onHost, device).to(device, onHost.scalar_type(), /*non_blocking=*/true);
}

} // namespace burnish
