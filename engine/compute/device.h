#pragma once

#include "compute/distributed_launch.h"
#include "compute/numerics_fingerprint.h"

#include <c10/core/Device.h>
#include <string>
#include <vector>

namespace burnish {

struct DeviceChoice {
    at::Device device = at::kCPU; // The device of this process.
    std::string name;             // "CPU, 8 threads"
    std::string reason;           // A clause: "no NVIDIA driver is installed"
    std::string request;          // Empty for the best available.
    int workers = 1;
    int localWorkers = 1;           // On this machine.
    std::vector<at::Device> others; // Devices of the workers that this process spawns.
    bool usesFusedKernels = true;   // A run clears it if they fail their proof.
};

// Parses one item of `request`, whether or not this machine has that device.
at::Device parseDevice(std::string_view word, const std::string& request);

// `request` is "cpu", "cuda", "cuda:N", a comma-separated list of them, or empty for the best available. Also sets up
// LibTorch's threads and deterministic kernels on the calling thread, so call it there before any work on tensors. A
// resume reuses the `earlier` devices and thread count, unless others are requested or this machine lacks them. In a
// `launch`, each process takes the device of its local rank.
DeviceChoice chooseDevices(const std::string& request, const NumericsFingerprint& earlier = {},
                           const std::optional<Launch>& launch = {});
// The same, for single-device jobs.
DeviceChoice chooseDevice(const std::string& request);
// Whether this machine has them is not checked.
std::vector<at::Device> parseDevices(const std::string& request);

NumericsFingerprint numericsOf(const DeviceChoice& choice);

} // namespace burnish
