#include "train/self_test.h"

#include "compute/device.h"
#include "compute/device_lease.h"
#include "compute/fused/proof.h"
#include "compute/precision.h"
#include "compute/random.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "train/exception_to_error.h"
#include "train/self_test_run.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

namespace burnish {
namespace {

constexpr double lastStartSeconds = 45; // No check starts later, so that the test ends within a minute.

constexpr SelfTestRun::Batch defaultBatch{2, 32};
constexpr SelfTestRun::Batch tinyBatch{1, 16}; // Half precision is hundreds of times slower on some CPUs.
constexpr SelfTestRun::Batch timedBatch{4, 64};

struct Format {
    const char* name;
    Precision precision;
    at::ScalarType type;
    bool tf32;
    double outputTolerance;
    double gradientTolerance;
};

constexpr Format fp32{"fp32", Precision::Fp32, at::kFloat, false, 2e-4, 1e-3};
constexpr Format tf32{"TF32", Precision::Fp32, at::kFloat, true, 0.01, 0.05};
constexpr Format bf16{"bf16", Precision::Bf16, at::kBFloat16, false, 0.08, 0.3};
constexpr Format fp16{"fp16", Precision::Fp16, at::kHalf, false, 0.01, 0.05};

// Restores the process's kernel flags and thread count.
class KernelsGuard {
public:
    KernelsGuard() = default;
    ~KernelsGuard() {
        chooseKernels(m_deterministic, m_tf32);
        at::globalContext().setUserEnabledMkldnn(m_oneDnn);
        at::set_num_threads(m_threads);
    }
    KernelsGuard(const KernelsGuard&) = delete;
    KernelsGuard& operator=(const KernelsGuard&) = delete;

private:
    bool m_deterministic = at::globalContext().deterministicAlgorithms();
    bool m_tf32 = at::globalContext().allowTF32CuBLAS();
    bool m_oneDnn = at::globalContext().userEnabledMkldnn();
    int m_threads = at::get_num_threads();
};

template <class Work>
auto runOnReference(SelfTestRun::Batch batch, const Work& work) {
    const KernelsGuard guard;
    at::globalContext().setUserEnabledMkldnn(false);
    at::set_num_threads(1);
    return work(SelfTestRun(at::kCPU, Precision::Fp32, batch));
}

bool supportsFormat(at::Device device, const Format& format) {
    if (format.tf32) // TF32 and bf16 both came with Ampere.
        return bestPrecision(device) == Precision::Bf16;
    return format.precision != Precision::Bf16 || bestPrecision(device) != Precision::Fp16;
}

SelfTestCheck withinTolerance(std::string name, double error, double tolerance, std::string noteOnFailure) {
    if (error <= tolerance)
        return {std::move(name), SelfTestCheck::Result::Passed, error, tolerance};
    return {std::move(name), SelfTestCheck::Result::Failed, error, tolerance, std::move(noteOnFailure)};
}

// The matrices grow until a matmul takes long enough to time.
SelfTestCheck timeMatmul(at::Device device, const Format& format) {
    constexpr int64_t maxSide = 4096;
    const auto multiply = [](const at::Tensor& matrix, int times) {
        const Stopwatch watch;
        at::Tensor product;
        for (int time = 0; time < times; ++time)
            product = at::mm(matrix, matrix);
        product[0][0].item<double>(); // Waits for the device.
        return watch.seconds() / times;
    };
    for (int64_t side = 64;; side *= 2) {
        const at::Tensor matrix = randomNormal({side, side}, 1).to(device, format.type);
        double seconds = INFINITY;
        for (int round = 0; round < 3; ++round) // Best of three, to exclude warm-up and noise.
            seconds = std::min(seconds, multiply(matrix, device.is_cpu() ? 1 : 10));
        if (seconds > 0.02 || side == maxSide)
            return {.name = concat(format.name, " products"),
                    .value = 2 * std::pow(side, 3) / seconds / 1e9,
                    .note = concat("GFLOP/s, at a side of ", side)};
    }
}

void checkFormat(at::Device device, const Format& format, const OnCheck& onCheck) {
    if (!supportsFormat(device, format)) {
        onCheck(
            {.name = format.name, .result = SelfTestCheck::Result::Lacking, .note = "this device does not have it"});
        return;
    }
    const SelfTestRun::Batch batch = format.type == at::kFloat || device.is_cuda() ? defaultBatch : tinyBatch;
    const auto [outputs, gradients] =
        runOnReference(batch, [](const SelfTestRun& run) { return std::pair(run.outputs(), run.gradients()); });
    chooseKernels(true, format.tf32);
    const SelfTestRun run(device, format.precision, batch);
    onCheck(compareValues(concat(format.name, " outputs"), run.outputs(), outputs, format.outputTolerance));
    onCheck(compareValues(concat(format.name, " gradients"), run.gradients(), gradients, format.gradientTolerance));
    onCheck(timeMatmul(device, format));
}

// Also tests the optimiser, on which the later losses depend.
SelfTestCheck checkLosses(at::Device device) {
    const auto lossesOfSteps = [](SelfTestRun run) {
        NamedTensors losses;
        for (int step = 1; step <= 3; ++step)
            losses[concat("step ", step)] = at::tensor(run.step());
        return losses;
    };
    chooseKernels(true, false);
    const NamedTensors found = lossesOfSteps(SelfTestRun(device, Precision::Fp32, defaultBatch));
    return compareValues("losses", found, runOnReference(defaultBatch, lossesOfSteps), 5e-4);
}

// This and timeSteps() use a run's default settings.
SelfTestCheck checkResume(at::Device device) {
    chooseKernels(true, Recipe().tf32);
    SelfTestRun straight(device, bestPrecision(device), defaultBatch);
    SelfTestRun resumed(device, bestPrecision(device), defaultBatch);
    straight.step();
    resumed.resumeFrom(straight);
    for (SelfTestRun* run : {&straight, &resumed, &straight, &resumed})
        run->step();
    return compareBits("exact resume", resumed.state(), straight.state());
}

SelfTestCheck timeSteps(at::Device device) {
    chooseKernels(true, Recipe().tf32);
    SelfTestRun run(device, bestPrecision(device), timedBatch);
    run.step(); // Warm-up.
    const Stopwatch watch;
    int steps = 0;
    for (; watch.seconds() < 1; ++steps)
        run.step();
    return {.name = "speed",
            .value = steps / watch.seconds(),
            .note = concat("steps a second, with ", timedBatch.images, " images of ", timedBatch.side, " px")};
}

} // namespace

void selfTest(at::Device device, const OnCheck& onCheck) {
    const KernelsGuard guard;
    const Stopwatch watch;
    const auto attempt = [&](const char* name, const auto& work) {
        try {
            if (watch.seconds() < lastStartSeconds)
                work();
            else
                onCheck({.name = name, .result = SelfTestCheck::Result::Skipped, .note = "the time was up"});
        } catch (...) {
            onCheck({.name = name, .result = SelfTestCheck::Result::Failed, .note = currentError().problem()});
        }
    };
    if (!device.is_cpu())
        attempt("fused kernels", [&] {
            const std::string problem = proveFusedKernels(device);
            onCheck({.name = "fused kernels",
                     .result = problem.empty() ? SelfTestCheck::Result::Passed : SelfTestCheck::Result::Failed,
                     .note = problem});
        });
    attempt(fp32.name, [&] { checkFormat(device, fp32, onCheck); });
    attempt("losses", [&] { onCheck(checkLosses(device)); });
    attempt("exact resume", [&] { onCheck(checkResume(device)); });
    attempt("speed", [&] { onCheck(timeSteps(device)); });
    for (const Format& format : {tf32, bf16, fp16})
        attempt(format.name, [&] { checkFormat(device, format, onCheck); });
}

SelfTestCheck compareValues(std::string name, const NamedTensors& found, const NamedTensors& expected,
                            double tolerance) {
    const auto normOf = [](const at::Tensor& tensor) { return tensor.norm().item<double>(); };
    double meanNorm = 0;
    for (const auto& [key, tensor] : expected)
        meanNorm += normOf(tensor) / static_cast<double>(expected.size());
    std::pair<double, std::string> worst;
    for (const auto& [key, tensor] : expected) {
        const double error = found.contains(key) ? normOf(found.at(key) - tensor) / (normOf(tensor) + meanNorm) : NAN;
        if (!std::isfinite(error))
            return {std::move(name), SelfTestCheck::Result::Failed, {}, tolerance, key + " is missing or not finite"};
        worst = std::max(worst, {error, key});
    }
    return withinTolerance(std::move(name), worst.first, tolerance, "worst in " + worst.second);
}

SelfTestCheck compareBits(std::string name, const NamedTensors& found, const NamedTensors& expected) {
    double differing = 0;
    std::string first;
    for (const auto& [key, tensor] : expected) {
        differing += found.at(key).view(at::kInt).ne(tensor.view(at::kInt)).sum().item<double>();
        if (differing > 0 && first.empty())
            first = key;
    }
    return withinTolerance(std::move(name), differing, 0, "that many values differ, first in " + first);
}

} // namespace burnish
