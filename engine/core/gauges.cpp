#include "core/gauges.h"

#include "core/machine.h"

#include <dlfcn.h>
#include <fstream>

namespace burnish {
namespace {

// The parts of nvml.h that are used here. Every function answers 0 for success.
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

template <class... Arguments>
bool call(void* library, const char* name, Arguments... arguments) {
    void* function = library != nullptr ? dlsym(library, name) : nullptr;
    return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

GpuReading readGpu(void* library, void* device) {
    GpuReading reading;
    if (NvmlMemory memory; call(library, "nvmlDeviceGetMemoryInfo", device, &memory)) {
        reading.usedBytes = memory.used;
        reading.totalBytes = memory.total;
    }
    if (NvmlUtilization load; call(library, "nvmlDeviceGetUtilizationRates", device, &load))
        reading.loadPercent = load.gpu;
    if (unsigned celsius = 0; call(library, "nvmlDeviceGetTemperature", device, nvmlDieSensor, &celsius))
        reading.celsius = celsius;
    if (unsigned milliwatts = 0; call(library, "nvmlDeviceGetPowerUsage", device, &milliwatts))
        reading.watts = milliwatts / 1000.0;
    return reading;
}

} // namespace

Gauges::Gauges(const std::string& library) : m_library(dlopen(library.c_str(), RTLD_LAZY)) {
    if (!call(m_library, "nvmlInit_v2"))
        m_library = nullptr;
}

MachineReading Gauges::read() {
    MachineReading reading{freeMemoryBytes()};

    std::ifstream times("/proc/stat");
    times.ignore(4); // "cpu "
    uint64_t busy = 0;
    uint64_t all = 0;
    for (uint64_t field = 0, ticks = 0; field < 8 && times >> ticks; ++field) {
        all += ticks;
        busy += field == 3 || field == 4 ? 0 : ticks; // Idle, and waiting for a disk.
    }
    if (m_allTicks > 0 && all > m_allTicks)
        reading.processorPercent = 100 * (busy - m_busyTicks) / (all - m_allTicks);
    m_busyTicks = busy;
    m_allTicks = all;

    unsigned count = 0;
    call(m_library, "nvmlDeviceGetCount_v2", &count);
    for (unsigned index = 0; index < count; ++index)
        if (void* device = nullptr; call(m_library, "nvmlDeviceGetHandleByIndex_v2", index, &device))
            reading.gpus.push_back(readGpu(m_library, device));
    return reading;
}

} // namespace burnish
