#include "session/versions.h"

#include "compute/device.h"
#include "compute/gpus.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/system_description.h"
#include "core/text.h"

#include <algorithm>
#include <thread>

namespace burnish {
namespace {

#ifdef __clang__
constexpr const char* compiler = "clang " __clang_version__;
#else
constexpr const char* compiler = "g++ " __VERSION__;
#endif

// The CPU flags that decide which kernels run, and how fast half precision is.
std::string describeFeatures() {
    const std::vector<std::string> flags = processorFlags();
    std::vector<std::string> found;
    for (const char* flag : {"avx2", "fma", "f16c", "avx512f", "avx512_bf16", "avx512_fp16", "amx_bf16", "amx_fp16"})
        if (std::ranges::count(flags, flag) > 0)
            found.emplace_back(flag);
    return concat(join(found, " "), found.empty() ? "" : "; ", "LibTorch uses ", numericsOf({}).processorFeatures);
}

std::string describeLibTorch() {
    const CudaRequirements needs = cudaRequirements();
    return concat(numericsOf({}).libTorch,
                  needs.version > 0 ? ", for CUDA " + formatCudaVersion(needs.version) : ", without CUDA",
                  needs.capability > 0 ? " and compute capability " + formatCapability(needs.capability) + " or later"
                                       : "");
}

std::string describeDriver() {
    if (cudaRuntime().driverVersion == 0)
        return "none";
    const std::string release = nvidiaDriverRelease();
    return concat(release, release.empty() ? "" : ", ", "for CUDA ", formatCudaVersion(cudaRuntime().driverVersion));
}

std::string describePlugin(const char* name) {
    return concat("lib/burnish/", name, isFile(pluginsFolder() / name) ? " is there" : " is missing");
}

} // namespace

std::vector<VersionInfo> listVersions(const std::string& qtVersion) {
    const int runtime = cudaRuntime().runtimeVersion;
    return {
        {"burnish", "Burnish", concat(buildName(), ", built with ", trimmed(compiler))},
        {"system", "System", describeSystem()},
        {"processor", "Processor",
         concat(processorName(), ", ", counted(std::thread::hardware_concurrency(), "logical core"))},
        {"features", "Features", describeFeatures()},
        {"memory", "Memory",
         concat(formatBytes(totalMemoryBytes()), ", of which ", formatBytes(freeMemoryBytes()), " free")},
        {"libtorch", "LibTorch", describeLibTorch()},
        {"qt", "Qt", qtVersion},
        {"driver", "NVIDIA driver", describeDriver()},
        {"cuda_runtime", "CUDA runtime", runtime > 0 ? formatCudaVersion(runtime) : "not loaded"},
        {"cuda_plugin", "CUDA plugin", describePlugin("libburnish_cuda.so")},
        {"nccl_plugin", "NCCL plugin", describePlugin("libburnish_nccl.so")},
    };
}

} // namespace burnish
