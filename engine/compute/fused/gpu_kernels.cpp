#include "compute/fused/gpu_kernels.h"

#include "compute/gpus.h"
#include "core/error.h"
#include "core/shared_library.h"
#include "core/text.h"
#include "data/disk_cache.h"

#include <bit>
#include <c10/util/ScopeExit.h>
#include <future>
#include <map>
#include <mutex>
#include <numeric>

namespace burnish {
namespace {

#define BURNISH_FORMULA_NAME(name) #name,
constexpr std::array formulaNames{BURNISH_FORMULAS(BURNISH_FORMULA_NAME)};

std::string sourceFor(at::ScalarType type) {
    static const std::map<at::ScalarType, const char*> typeNames{
        {at::kFloat, "float"}, {at::kBFloat16, "burnish::formulas::Bf16"}, {at::kHalf, "burnish::formulas::Half"}};
    std::string source =
#include "formulas_source.inc"
        ;
    for (const char* name : formulaNames)
        source += concat("extern \"C\" __global__ void ", name, "(const burnish::formulas::", name, "<",
                         typeNames.at(type), "> formula) { formula({blockIdx.x * blockDim.y + threadIdx.y}); }\n");
    return source;
}

std::string cachedCubin(at::ScalarType type, int capability) {
    Cache cache;
    const std::string key = Cache::keyOf(concat("cubin ", c10::toString(type), " ", capability));
    if (std::optional<std::string> cubin = cache.read(key))
        return *cubin;
    std::string cubin = compileFormulas(type, capability);
    try {
        cache.write(key, cubin);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the next process compiles it again.
    }
    return cubin;
}

// Each type takes NVRTC about two seconds, and the proof needs all three.
const std::vector<void*>& kernelsFor(at::ScalarType type, int capability) {
    static std::mutex mutex;
    static std::map<std::pair<at::ScalarType, int>, std::vector<void*>> loaded;
    const std::scoped_lock lock(mutex);
    if (!loaded.contains({type, capability})) {
        std::map<at::ScalarType, std::future<std::string>> cubins;
        for (const at::ScalarType each : {at::kFloat, at::kBFloat16, at::kHalf})
            cubins[each] = std::async(std::launch::async, cachedCubin, each, capability);
        for (auto& [each, cubin] : cubins)
            loaded.emplace(std::pair(each, capability), cudaRuntime().loadKernels(cubin.get(), formulaNames));
    }
    return loaded.at({type, capability});
}

} // namespace

std::string compileFormulas(at::ScalarType type, int capability) {
    const Library nvrtc(concat("libnvrtc.so.", cudaRequirements().version / 1000));
    const std::string source = sourceFor(type);
    void* program = nullptr;
    if (!nvrtc.isLoaded() || !nvrtc.call("nvrtcCreateProgram", &program, source.c_str(), "formulas.cu", 0,
                                         static_cast<char**>(nullptr), static_cast<char**>(nullptr)))
        throw std::runtime_error("NVRTC did not load: " + nvrtc.problem());
    const auto destroy = c10::make_scope_exit([&] { nvrtc.call("nvrtcDestroyProgram", &program); });
    const auto resultOf = [&](const std::string& getter) {
        size_t size = 0;
        nvrtc.call((getter + "Size").c_str(), program, &size);
        std::string bytes(size, '\0');
        nvrtc.call(getter.c_str(), program, bytes.data());
        return bytes;
    };
    const std::string architecture = concat("--gpu-architecture=sm_", capability);
    const std::array options{architecture.c_str(), "--std=c++20", "--device-as-default-execution-space",
                             "--prec-div=false"};
    if (!nvrtc.call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data()))
        throw std::runtime_error("NVRTC reports: " + resultOf("nvrtcGetProgramLog"));
    return resultOf("nvrtcGetCUBIN");
}

// A thread takes about four values of a row, and a row one to eight warps. Rows of one warp share a block, since a
// multiprocessor holds too few blocks to fill itself with single warps.
void launchOnGpu(const KernelCall& call) {
    const int gpu = call.outputs.front().device().index(); // NOLINT(bugprone-signed-char-misuse,cert-str34-c)
    const auto valuesPerRow = static_cast<uint64_t>(call.inputs.front().numel() / call.rows);
    const auto threads = static_cast<unsigned>(std::clamp<uint64_t>(std::bit_ceil(valuesPerRow / 4), 32, 256));
    void* kernel = kernelsFor(call.type, cudaRuntime().gpus.at(gpu).capability).at(static_cast<size_t>(call.formula));
    const auto rows = static_cast<unsigned>(call.rows);
    const unsigned rowsPerBlock = threads == 32 ? std::gcd(rows, 8U) : 1;
    cudaRuntime().launchKernel(gpu, kernel, {rows / rowsPerBlock, rowsPerBlock, threads}, call.arguments().data());
}

} // namespace burnish
