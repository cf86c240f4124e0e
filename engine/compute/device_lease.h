#pragma once

#include "compute/spin_throttle.h"

#include <c10/core/Device.h>
#include <optional>

namespace burnish {

struct KernelChoice {
    bool deterministic = true;
    bool tf32 = false;
};

// For the whole process. Only the self-test and benchmarks choose without a lease.
void chooseKernels(bool deterministic, bool tf32);

// While it lives, the process computes with these kernels, and a run keeps out of the GPU's margin. At its end, the
// memory that is no longer in use goes back to other programs. On the CPU it only shares the cores with them.
class DeviceLease {
public:
    // The choice of kernels is the whole process's, so a sample that is drawn during a run takes the run's.
    enum class Holder : std::uint8_t { Run, Sample };

    DeviceLease(at::Device device, Holder holder, KernelChoice kernels);
    ~DeviceLease();
    DeviceLease(const DeviceLease&) = delete;
    DeviceLease& operator=(const DeviceLease&) = delete;

private:
    at::Device m_device;
    Holder m_holder;
    std::optional<SpinThrottle> m_throttle;
};

} // namespace burnish
