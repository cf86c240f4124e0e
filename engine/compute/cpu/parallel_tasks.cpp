#include "compute/cpu/parallel_tasks.h"

#include "compute/cpu/kernels.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <atomic>
#include <mutex>
#include <torch/csrc/stable/c/shim.h>

namespace burnish::cpu {
namespace {

struct Tasks {
    int64_t count;
    const std::function<void(int64_t)>* run;
    std::atomic<int64_t> next = 0;
    std::once_flag failed;
    std::exception_ptr failure;
};

void runTaskLoop(int64_t /*firstThread*/, int64_t /*lastThread*/, void* context) {
    Tasks& tasks = *static_cast<Tasks*>(context);
    try {
        for (int64_t task = tasks.next++; task < tasks.count; task = tasks.next++)
            (*tasks.run)(task);
    } catch (...) {
        std::call_once(tasks.failed, [&] { tasks.failure = std::current_exception(); });
    }
}

bool hasAvx2() {
#if defined(__x86_64__) && !defined(__clang__) // See simd.h.
    static const bool has = at::get_cpu_capability().starts_with("AVX");
    return has;
#else
    return false;
#endif
}

} // namespace

bool hasAvx512() {
    static const bool has = at::get_cpu_capability() == "AVX512";
    return has;
}

// Disabling oneDNN disables these kernels too, as the self-test's reference needs.
bool isEnabled() {
    return hasAvx2() && at::globalContext().userEnabledMkldnn();
}

bool supports(const at::Tensor& activations, std::initializer_list<int64_t> widths) {
    return activations.is_cpu() && activations.scalar_type() == at::kFloat && activations.numel() > 0 && isEnabled() &&
           std::ranges::all_of(widths, [](int64_t width) { return width % lanes == 0; });
}

int64_t threadCount() {
    return at::get_num_threads();
}

// at::parallel_for is a template that would need OpenMP in this build, and so a second copy of its runtime.
void runTasks(int64_t count, int64_t cycles, const std::function<void(int64_t)>& run) {
    constexpr int64_t cyclesPerThread = 8000;
    Tasks tasks{count, &run};
    const int64_t threads = std::min({count, threadCount(), 1 + cycles / cyclesPerThread});
    if (threads > 1)
        torch_parallel_for(0, threads, 1, runTaskLoop, &tasks);
    else
        runTaskLoop(0, 1, &tasks);
    if (tasks.failure)
        std::rethrow_exception(tasks.failure);
}

} // namespace burnish::cpu
