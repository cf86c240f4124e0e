// Stands in for NVIDIA's management library, with one card whose driver does not report its power.

#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int nvmlInit_v2() {
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = 1;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned, void** device) {
    *device = static_cast<void*>(device);
    return 0;
}

int nvmlDeviceGetMemoryInfo(void*, uint64_t* totalFreeUsed) {
    totalFreeUsed[0] = 24ULL << 30U;
    totalFreeUsed[1] = 15ULL << 30U;
    totalFreeUsed[2] = 9ULL << 30U;
    return 0;
}

int nvmlDeviceGetUtilizationRates(void*, unsigned* gpuMemory) {
    gpuMemory[0] = 87;
    gpuMemory[1] = 40;
    return 0;
}

int nvmlDeviceGetTemperature(void*, int, unsigned* celsius) {
    *celsius = 71;
    return 0;
}

int nvmlDeviceGetPowerUsage(void*, unsigned*) {
    constexpr int notSupported = 3;
    return notSupported;
}
}
// NOLINTEND(readability-identifier-naming)
