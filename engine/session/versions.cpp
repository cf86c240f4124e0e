#include "session/versions.h"

#include "compute/device.h"
#include "compute/gpus.h"
#include "core/installation.h"
#include "core/machine.h"
#include "core/text.h"

#include <algorithm>
#include <fstream>
#include <sys/utsname.h>
#include <thread>
#include <unistd.h>

namespace burnish {
namespace {

#ifdef __clang__
constexpr const char* compiler = "clang " __clang_version__;
#else
constexpr const char* compiler = "g++ " __VERSION__;
#endif

// In one of the system's files of `key: value` or `key="value"` lines.
std::string valueIn(const fs::path& path, std::string_view key) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(key)) {
            std::erase(line, '"');
            return std::string(trimmed(line.substr(line.find_first_of(":=") + 1)));
        }
    }
    return "unknown";
}

std::string describeSystem() {
    utsname kernel{};
    uname(&kernel);
    return concat(valueIn("/etc/os-release", "PRETTY_NAME"), ", ", kernel.sysname, " ", kernel.release, ", ",
                  kernel.machine);
}

// Those that decide which kernels run, and how fast half precision is.
std::string describeFeatures() {
    const std::vector<std::string> flags = split(valueIn("/proc/cpuinfo", "flags"), ' ');
    std::vector<std::string> found;
    for (const char* flag : {"avx2", "fma", "f16c", "avx512f", "avx512_bf16", "avx512_fp16", "amx_bf16", "amx_fp16"})
        if (std::ranges::count(flags, flag) > 0)
            found.emplace_back(flag);
    return concat(join(found, " "), found.empty() ? "" : "; ", "LibTorch uses ", arithmeticOf({}).processorFeatures);
}

std::string describeLibTorch() {
    const CudaNeeds needs = cudaNeeds();
    return concat(arithmeticOf({}).libTorch,
                  needs.version > 0 ? ", for CUDA " + formatCudaVersion(needs.version) : ", without CUDA",
                  needs.capability > 0 ? " and compute capability " + formatCapability(needs.capability) + " or later"
                                       : "");
}

// Only the kernel's module knows the release, such as 580.65.06, and WSL has none.
std::string describeDriver() {
    if (cudaReport().driverVersion == 0)
        return "none";
    std::string cuda = "for CUDA " + formatCudaVersion(cudaReport().driverVersion);
    for (const std::string& word : split(valueIn("/proc/driver/nvidia/version", "NVRM version"), ' '))
        if (word.find('.') != std::string::npos)
            return concat(word, ", ", cuda);
    return cuda;
}

std::string describePlugin(const char* name) {
    return concat("lib/burnish/", name, isFile(pluginsFolder() / name) ? " is there" : " is missing");
}

} // namespace

std::vector<Fact> listVersions(const std::string& qtVersion) {
    const int runtime = cudaReport().runtimeVersion;
    const uint64_t memoryBytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return {
        {"burnish", "Burnish", concat(buildName(), ", built with ", trimmed(compiler))},
        {"system", "System", describeSystem()},
        {"processor", "Processor",
         concat(valueIn("/proc/cpuinfo", "model name"), ", ",
                counted(std::thread::hardware_concurrency(), "logical core"))},
        {"features", "Features", describeFeatures()},
        {"memory", "Memory", concat(formatBytes(memoryBytes), ", of which ", formatBytes(freeMemoryBytes()), " free")},
        {"libtorch", "LibTorch", describeLibTorch()},
        {"qt", "Qt", qtVersion},
        {"driver", "NVIDIA driver", describeDriver()},
        {"cuda_runtime", "CUDA runtime", runtime > 0 ? formatCudaVersion(runtime) : "not loaded"},
        {"cuda_plugin", "CUDA plugin", describePlugin("libburnish_cuda.so")},
        {"nccl_plugin", "NCCL plugin", describePlugin("libburnish_nccl.so")},
    };
}

} // namespace burnish
