#pragma once

#include "compute/launch.h"
#include "compute/numerics_fingerprint.h"

#include <c10/core/Device.h>
#include <string>
#include <vector>

namespace burnish {

struct DeviceChoice {
    at::Device device = at::kCPU; // This process's.
    std::string name;             // "CPU, 8 threads"
    std::string reason;           // A clause: "no NVIDIA driver is installed"
    std::string request;          // Empty for the best at hand.
    int workers = 1;
    int workersHere = 1;            // On this machine.
    std::vector<at::Device> others; // Of the workers that this process starts.
};

// One word of `request`, whether or not this machine has that device.
at::Device parseDevice(std::string_view word, const std::string& request);

// `request` is "cpu", "cuda", "cuda:N", several of them with commas between, or empty for the best at hand. Also
// readies LibTorch for repeatable arithmetic on the calling thread, so call it there before any work on tensors. The
// request and threads of an `earlier` part of the run are taken again, unless others are asked for or this machine
// lacks them. In a `launch`, each process takes the device at its place on its machine.
DeviceChoice chooseDevices(const std::string& request, const NumericsFingerprint& earlier = {},
                           const std::optional<Launch>& launch = {});
// The same, for work that cannot use several.
DeviceChoice chooseDevice(const std::string& request);

NumericsFingerprint numericsOf(const DeviceChoice& choice);

} // namespace burnish
