#include "compute/matmul_throughput.h"

#include "compute/matmul.h"
#include "compute/precision.h"
#include "core/stopwatch.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <map>
#include <mutex>

namespace burnish {
namespace {

// The size grows until a matmul takes long enough to time, since half precision on a CPU may be very slow. In fp32 it
// starts large, or on busy cores only the wait for a thread would be timed.
double measure(at::Device device, Precision precision) {
    const Autocast autocast(device, precision);
    double best = 0;
    const Stopwatch total;
    for (int64_t side = precision == Precision::Fp32 ? 1024 : 128; total.seconds() < 0.1 || best == 0;) {
        const at::Tensor matrix = at::full({side, side}, 0.01, at::device(device).dtype(Autocast::typeOn(device)));
        const Stopwatch stopwatch;
        burnish::matmul(matrix, matrix)[0][0].item();
        best = std::max(best, 2 * std::pow(side, 3) / stopwatch.seconds());
        if (stopwatch.seconds() < 0.003 && side < 4096)
            side *= 2;
    }
    return best;
}

} // namespace

double matmulFlopsPerSecond(at::Device device, Precision precision) {
    static std::mutex mutex;
    static std::map<std::tuple<std::string, Precision, int>, double> rates;
    const std::scoped_lock lock(mutex);
    double& rate = rates[{device.str(), precision, at::get_num_threads()}];
    if (rate == 0) {
        measure(device, precision); // Warm-up: starts threads, or loads a GPU's libraries.
        rate = measure(device, precision);
    }
    return rate;
}

} // namespace burnish
