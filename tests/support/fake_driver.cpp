// Stands in for NVIDIA's driver, with one card. FAKE_CUDA_VERSION and FAKE_CAPABILITY make either an old one, and
// FAKE_CUDA_ERROR keeps it from starting.

#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

int setting(const char* variable, int usual) {
    const char* value = std::getenv(variable);
    return value != nullptr ? std::stoi(value) : usual;
}

} // namespace

extern "C" {

int cuDriverGetVersion(int* version) {
    *version = setting("FAKE_CUDA_VERSION", 13020);
    return 0;
}

int cuInit(unsigned) {
    return setting("FAKE_CUDA_ERROR", 0);
}

int cuDeviceGetCount(int* count) {
    *count = 1;
    return 0;
}

int cuDeviceGet(int* card, int index) {
    *card = index;
    return 0;
}

int cuDeviceGetName(char* name, int length, int) {
    std::snprintf(name, length, "Fake card");
    return 0;
}

int cuDeviceGetUuid(unsigned char* bytes, int) {
    for (int index = 0; index < 16; ++index)
        bytes[index] = static_cast<unsigned char>(0x11 * index);
    return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int) {
    constexpr int majorCapability = 75;
    const int capability = setting("FAKE_CAPABILITY", 86);
    *value = attribute == majorCapability ? capability / 10 : capability % 10;
    return 0;
}
}
