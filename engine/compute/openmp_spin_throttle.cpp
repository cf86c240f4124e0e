#include "compute/openmp_spin_throttle.h"

#include "core/os_resources.h"
#include "core/shared_library.h"
#include "core/stopwatch.h"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

namespace burnish {
namespace {

// Returns false if a stop is requested first.
bool sleepFor(std::chrono::milliseconds time, const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    return !std::condition_variable_any().wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
}

// GOMP_SPINCOUNT is read before main(), but libgomp also cuts its spin to 100 rounds while it has more threads than
// the machine has cores. Those of this team sleep, and end with the thread that started them.
void holdIdleTeam(const std::stop_token& stop) {
    using Parallel = void(void (*work)(void*), void* data, unsigned threads, unsigned flags);
    static auto* const parallel = Library("libtorch_cpu.so").function<Parallel>("GOMP_parallel");
    if (parallel != nullptr)
        parallel([](void*) {}, nullptr, std::thread::hardware_concurrency() + 1, 0);
    while (sleepFor(std::chrono::hours(1), stop)) {
    }
}

void watchCores(const std::stop_token& stop) {
    constexpr double contentionThreshold = 0.2;
    constexpr double cooldownSeconds = 1;
    std::optional<std::jthread> idleTeam;
    Stopwatch sinceContention;
    double waited = runQueueSeconds();
    for (Stopwatch round; sleepFor(std::chrono::milliseconds(250), stop); round = {}) {
        const double before = std::exchange(waited, runQueueSeconds());
        if (waited - before > contentionThreshold * round.seconds()) {
            sinceContention = {};
            if (!idleTeam)
                idleTeam.emplace(holdIdleTeam);
        } else if (sinceContention.seconds() > cooldownSeconds) {
            idleTeam.reset();
        }
    }
}

} // namespace

SpinThrottle::SpinThrottle() : m_watcher(watchCores) {}

} // namespace burnish
