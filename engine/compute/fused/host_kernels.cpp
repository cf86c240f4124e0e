#include "compute/cpu/parallel_tasks.h"
#include "compute/fused/launch.h"
#include "formats/ggml_blocks.h"

#include <cmath>
#include <cstring>

// One copy of each kernel for each generation of x86, where glibc's libmvec has vector forms of these two.
#if defined(__x86_64__) && !defined(__clang__)
#define BURNISH_EVERY_X86 [[gnu::flatten, gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
extern "C" [[gnu::simd("notinbranch")]] float expf(float) noexcept;
extern "C" [[gnu::simd("notinbranch")]] float erff(float) noexcept;
#else
#define BURNISH_EVERY_X86
#endif

#include "compute/fused/host_row.h"

// After the row.
#include "compute/fused/operands.h"

// After operands.h.
#include "compute/fused/formulas/activations.h"
#include "compute/fused/formulas/group_norm.h"
#include "compute/fused/formulas/layer_norm.h"
#include "compute/fused/formulas/quantisation.h"
#include "compute/fused/formulas/rope.h"

namespace burnish {
namespace {

template <class Kernel>
BURNISH_EVERY_X86 void runRows(const Kernel kernel, int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row)
        kernel(formulas::Row{row});
}

template <class Kernel>
void runKernel(const KernelCall& call) {
    constexpr int64_t valuesPerTask = 1 << 15;
    const std::vector<std::byte> arguments = call.arguments();
    TORCH_INTERNAL_ASSERT(arguments.size() == sizeof(Kernel));
    Kernel kernel{};
    std::memcpy(&kernel, arguments.data(), sizeof kernel);
    const int64_t values = call.inputs.front().numel();
    const int64_t rowsPerTask = cpu::ceilDiv(call.rows, cpu::ceilDiv(values, valuesPerTask));
    cpu::runTasks(cpu::ceilDiv(call.rows, rowsPerTask), values, [&](int64_t task) {
        runRows(kernel, task * rowsPerTask, std::min(call.rows, (task + 1) * rowsPerTask));
    });
}

template <class T>
void launchIn(const KernelCall& call) {
#define BURNISH_HOST_KERNEL(name) runKernel<formulas::name<T>>,
    static constexpr std::array kernels{BURNISH_FORMULAS(BURNISH_HOST_KERNEL)};
    kernels.at(static_cast<size_t>(call.formula))(call);
}

} // namespace

void launchOnHost(const KernelCall& call) {
    if (call.type == at::kBFloat16)
        launchIn<formulas::Bf16>(call);
    else if (call.type == at::kHalf)
        launchIn<formulas::Half>(call);
    else
        launchIn<float>(call);
}

} // namespace burnish
