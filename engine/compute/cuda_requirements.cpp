#include "compute/cuda_requirements.h"

#include "core/text.h"

#include <charconv>
#include <map>

namespace burnish {
namespace {

// The number that follows `mark`, or 0.
int numberAfter(std::string_view text, std::string_view mark) {
    int number = 0;
    if (const size_t index = text.find(mark); index != std::string_view::npos)
        std::from_chars(text.data() + index + mark.size(), text.data() + text.size(), number);
    return number;
}

int majorOf(int version) {
    return version / 1000;
}

} // namespace

CudaRequirements cudaRequirementsOf(const std::string& version, const std::string& compilerFlags) {
    CudaRequirements requirements{1000 * numberAfter(version, "") + 10 * numberAfter(version, ".")};
    for (const std::string& flag : split(compilerFlags, ' '))
        if (const int capability = numberAfter(flag, "arch=compute_"); capability > 0)
            requirements.capability =
                requirements.capability > 0 ? std::min(requirements.capability, capability) : capability;
    if (requirements.capability == 0 && majorOf(requirements.version) >= 13)
        requirements.capability = 75;
    return requirements;
}

std::string formatCudaVersion(int version) {
    return concat(majorOf(version), ".", version % 1000 / 10);
}

std::string formatCapability(int capability) {
    return concat(capability / 10, ".", capability % 10);
}

// CUDA's minor version compatibility lets a driver run any runtime of its own major version.
std::string driverProblem(int driverVersion, const CudaRequirements& requirements) {
    const int major = majorOf(requirements.version);
    if (driverVersion == 0 || majorOf(driverVersion) >= major)
        return "";
    const std::map<int, int> firstDrivers{{12, 525}, {13, 580}};
    return concat("the NVIDIA driver is too old: it is for CUDA ", formatCudaVersion(driverVersion),
                  ", and this LibTorch needs CUDA ", major, ". To use a GPU and not the CPU, update the driver",
                  firstDrivers.contains(major) ? concat(" to ", firstDrivers.at(major), " or later") : "",
                  firstDrivers.contains(majorOf(driverVersion))
                      ? concat(", or build with LIBTORCH_ROOT set to a LibTorch for CUDA ", majorOf(driverVersion))
                      : "");
}

std::string cardProblem(const Gpu& gpu, const CudaRequirements& requirements) {
    constexpr int oldestOfCuda12 = 50;
    if (gpu.capability >= requirements.capability)
        return "";
    return concat("the ", gpu.name, " is too old: its compute capability is ", formatCapability(gpu.capability),
                  ", and this LibTorch needs ", formatCapability(requirements.capability), ". ",
                  gpu.capability >= oldestOfCuda12
                      ? "To use it and not the CPU, build with LIBTORCH_ROOT set to a LibTorch for CUDA 12 that has "
                        "kernels for it"
                      : "Use a newer card, or the CPU");
}

} // namespace burnish
