#pragma once

#include <ATen/core/Tensor.h>

namespace burnish {

// A tensor that is to be uploaded many times.
inline at::Tensor readyToUpload(const at::Tensor& onHost, at::Device device) {
    return device.is_cuda() ? onHost.pin_memory() : onHost;
}

// Copies a batch to the device without waiting for it. From memory that is not pinned, CUDA would first finish all
// its earlier work.
inline at::Tensor upload(const at::Tensor& onHost, at::Device device) {
    return device.is_cuda() ? onHost.pin_memory().to(device, onHost.scalar_type(), /*non_blocking=*/true)
                            : onHost.to(device);
}

} // namespace burnish
