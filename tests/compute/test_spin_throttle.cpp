#include "compute/device_lease.h"
#include "support/support.h"

#include <ATen/Parallel.h>

using namespace burnish;
using namespace burnish::testing;

// docs/measurements.md has what it gains.
class TestSpinThrottle : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void holdsAnIdleTeamOnlyWhileCoresAreShort();
};

void TestSpinThrottle::holdsAnIdleTeamOnlyWhileCoresAreShort() {
    const auto threadCount = [] { return entriesOf("/proc/self/task").size(); };
    const size_t cores = std::thread::hardware_concurrency();
    at::set_num_threads(2);
    const DeviceLease lease(at::kCPU, DeviceLease::Holder::Run, {});
    const size_t atRest = threadCount();
    std::vector<std::jthread> busy(2 * cores);
    for (std::jthread& thread : busy)
        thread = std::jthread([](const std::stop_token& stop) {
            while (!stop.stop_requested()) {
            }
        });
    QTRY_VERIFY_WITH_TIMEOUT(threadCount() > atRest + busy.size() + cores, patience);
    busy.clear();
    QTRY_VERIFY_WITH_TIMEOUT(threadCount() == atRest, patience);
}

REGISTER_SUITE(TestSpinThrottle)
#include "test_spin_throttle.moc"
