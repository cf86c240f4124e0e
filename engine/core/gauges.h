#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace burnish {

// What a driver does not report is absent.
struct GpuReading {
    std::optional<uint64_t> usedBytes;
    std::optional<uint64_t> totalBytes;
    std::optional<int> loadPercent;
    std::optional<int> celsius;
    std::optional<double> watts;
};

struct MachineReading {
    uint64_t freeMemoryBytes = 0;
    std::optional<int> processorPercent; // Since the reading before.
    std::vector<GpuReading> gpus;
};

// How hard the machine is working. For one thread at a time.
class Gauges {
public:
    // GPUs are read through NVIDIA's management library, which comes with the driver.
    explicit Gauges(const std::string& library = "libnvidia-ml.so.1");

    MachineReading read();

private:
    void* m_library;
    uint64_t m_busyTicks = 0;
    uint64_t m_allTicks = 0;
};

} // namespace burnish
