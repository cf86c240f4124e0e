// Stands in for NVIDIA's management library, which knows the fake driver's card by its UUID alone, and not its power.

#include <cstdint>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int nvmlInit_v2() {
    return 0;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
    constexpr int notFound = 6;
    *device = static_cast<void*>(device);
    return std::string_view(uuid) == "GPU-00112233-4455-6677-8899-aabbccddeeff" ? 0 : notFound;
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
