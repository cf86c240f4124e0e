#include "core/gauges.h"

namespace burnish {
namespace {

// The parts of nvml.h that are used here.
struct NvmlMemory {
    uint64_t total = 0;
    uint64_t free = 0;
    uint64_t used = 0;
};

struct NvmlUtilization {
    unsigned gpu = 0;
    unsigned memory = 0;
};

constexpr int nvmlDieSensor = 0;

GpuReading readGpu(const Library& library, void* device) {
    GpuReading reading;
    if (NvmlMemory memory; library.succeeds("nvmlDeviceGetMemoryInfo", device, &memory)) {
        reading.usedBytes = memory.used;
        reading.totalBytes = memory.total;
    }
    if (NvmlUtilization load; library.succeeds("nvmlDeviceGetUtilizationRates", device, &load))
        reading.loadPercent = load.gpu;
    if (unsigned celsius = 0; library.succeeds("nvmlDeviceGetTemperature", device, nvmlDieSensor, &celsius))
        reading.celsius = celsius;
    if (unsigned milliwatts = 0; library.succeeds("nvmlDeviceGetPowerUsage", device, &milliwatts))
        reading.watts = milliwatts / 1000.0;
    return reading;
}

} // namespace

Gauges::Gauges(const std::string& library) : m_library(library), m_seesGpus(m_library.succeeds("nvmlInit_v2")) {}

MachineReading Gauges::read() {
    MachineReading reading{freeMemoryBytes()};

    const ProcessorTicks ticks = processorTicks();
    if (m_ticks.all > 0 && ticks.all > m_ticks.all)
        reading.processorPercent = 100 * (ticks.busy - m_ticks.busy) / (ticks.all - m_ticks.all);
    m_ticks = ticks;

    unsigned count = 0;
    if (m_seesGpus)
        m_library.succeeds("nvmlDeviceGetCount_v2", &count);
    for (unsigned index = 0; index < count; ++index)
        if (void* device = nullptr; m_library.succeeds("nvmlDeviceGetHandleByIndex_v2", index, &device))
            reading.gpus.push_back(readGpu(m_library, device));
    return reading;
}

} // namespace burnish
