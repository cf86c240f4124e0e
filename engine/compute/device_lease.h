#pragma once

#include "compute/openmp_spin_throttle.h"

#include <c10/core/Device.h>
#include <optional>

namespace burnish {

struct KernelChoice {
    bool deterministic = true;
    bool tf32 = false;
    bool allowsFused = true; // They are used once they have passed proveFusedKernels.
};

// For the whole process. Only the self-test and benchmarks choose without a lease.
void chooseKernels(bool deterministic, bool tf32);

// While it lives, the process uses these kernels, and a run leaves a margin of VRAM free. At its end, cached VRAM is
// released. On the CPU it only holds a SpinThrottle.
class DeviceLease {
public:
    // The choice of kernels is global, so a sample generated during a run uses the run's.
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
