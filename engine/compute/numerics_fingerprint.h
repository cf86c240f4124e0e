#pragma once

#include <string>

namespace burnish {

// What must match for two runs to be bit-identical.
struct NumericsFingerprint {
    std::string device;
    std::string processorFeatures;
    std::string libTorch;
    int threads = 0;
    std::string build;
    std::string requestedDevices; // The --devices that chose `device`, if any did.
    int workers = 1;
    bool usesFusedKernels = true; // False if they have failed their proof on this kind of GPU.
};

} // namespace burnish
