#pragma once

#include "core/os_resources.h"
#include "core/shared_library.h"

namespace burnish {

// A field is empty if the driver does not report it.
struct GpuReading {
    std::optional<uint64_t> usedBytes;
    std::optional<uint64_t> totalBytes;
    std::optional<int> loadPercent;
    std::optional<int> celsius;
    std::optional<double> watts;
};

struct MachineReading {
    uint64_t freeMemoryBytes = 0;
    std::optional<int> processorPercent; // Since the previous read().
    std::vector<GpuReading> gpus;        // In CUDA's order, which is not NVML's.
};

// Reads the load of the CPU, RAM and GPUs. Not thread safe.
class HardwareMonitor {
public:
    // GPUs are read through NVML, which comes with the driver.
    explicit HardwareMonitor(const std::string& library = "libnvidia-ml.so.1",
                             const std::string& driver = "libcuda.so.1");

    MachineReading read();

private:
    Library m_library;
    std::vector<std::string> m_uuids;
    ProcessorTicks m_ticks;
};

} // namespace burnish
