#include "core/hardware_monitor.h"

#include "core/hash.h"

#include <array>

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
    if (NvmlMemory memory; library.call("nvmlDeviceGetMemoryInfo", device, &memory)) {
        reading.usedBytes = memory.used;
        reading.totalBytes = memory.total;
    }
    if (NvmlUtilization load; library.call("nvmlDeviceGetUtilizationRates", device, &load))
        reading.loadPercent = load.gpu;
    if (unsigned celsius = 0; library.call("nvmlDeviceGetTemperature", device, nvmlDieSensor, &celsius))
        reading.celsius = celsius;
    if (unsigned milliwatts = 0; library.call("nvmlDeviceGetPowerUsage", device, &milliwatts))
        reading.watts = milliwatts / 1000.0;
    return reading;
}

// In CUDA's device order and NVML's spelling: GPU-8932f937-d72c-4106-c12f-20bd9faed9f6. Creates no CUDA context, so
// uses no VRAM.
std::vector<std::string> uuidsOf(const Library& driver) {
    int count = 0;
    if (driver.call("cuInit", 0U))
        driver.call("cuDeviceGetCount", &count);
    std::vector<std::string> uuids;
    for (int index = 0, card = 0; index < count; ++index) {
        std::array<uint8_t, 16> bytes{};
        if (driver.call("cuDeviceGet", &card, index))
            driver.call("cuDeviceGetUuid", bytes.data(), card);
        std::string uuid = hexOf(bytes);
        for (const size_t dash : {20, 16, 12, 8})
            uuid.insert(dash, "-");
        uuids.push_back("GPU-" + uuid);
    }
    return uuids;
}

} // namespace

HardwareMonitor::HardwareMonitor(const std::string& library, const std::string& driver) : m_library(library) {
    if (m_library.call("nvmlInit_v2"))
        m_uuids = uuidsOf(Library(driver));
}

MachineReading HardwareMonitor::read() {
    MachineReading reading{freeMemoryBytes()};

    const ProcessorTicks ticks = processorTicks();
    if (m_ticks.all > 0 && ticks.all > m_ticks.all)
        reading.processorPercent = 100 * (ticks.busy - m_ticks.busy) / (ticks.all - m_ticks.all);
    m_ticks = ticks;

    for (const std::string& uuid : m_uuids) {
        void* device = nullptr;
        const bool isKnown = m_library.call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device);
        reading.gpus.push_back(isKnown ? readGpu(m_library, device) : GpuReading());
    }
    return reading;
}

} // namespace burnish
