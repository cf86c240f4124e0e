#include "train/non_finite.h"

#include "core/error.h"
#include "core/text.h"
#include "nn/nan_trace.h"
#include "runs/health_monitor.h"

#include <ATen/core/grad_mode.h>
#include <ranges>

namespace burnish {
namespace {

constexpr int64_t maxSkippedInWindow = 10;
constexpr int64_t windowSteps = 100;

bool hasBadGradient(const std::string& layer, const NamedTensors& gradients) {
    const std::string prefix = layer + ".";
    for (auto each = gradients.lower_bound(prefix); each != gradients.end() && each->first.starts_with(prefix); ++each)
        if (!each->second.norm().isfinite().item<bool>())
            return true;
    return false;
}

} // namespace

std::string traceNonFinite(const Family& model, std::span<const Example> batch, const Objective& objective,
                           const NamedTensors& gradients) {
    std::vector<Example> examples(batch.begin(), batch.end());
    for (Example& example : examples)
        example.text.reset(); // A cached text encoding may be what is wrong.
    const at::NoGradGuard noGradients;
    const NanTrace trace;
    const bool lossIsFinite = std::isfinite(accumulateGradients(model, examples, objective).loss);

    if (const auto first = std::ranges::find(trace.visits(), false, &NanTrace::Visit::isFinite);
        first != trace.visits().end())
        return concat("the ", lossIsFinite ? "gradient" : "loss", " is not finite, and the first layer affected is `",
                      first->layer, "`");
    if (!lossIsFinite)
        return concat("the loss is not finite, though every layer up to `", trace.visits().back().layer, "` is sound");
    for (const NanTrace::Visit& visit : trace.visits() | std::views::reverse) // In the order of the backward pass.
        if (hasBadGradient(visit.layer, gradients))
            return concat("the gradient is not finite, and the first layer affected is `", visit.layer, "`");
    return "the gradient is not finite";
}

void SkippedStepLimit::record(int64_t step, const std::string& fault) {
    m_recentSteps.push_back(step);
    while (m_recentSteps.front() <= step - windowSteps)
        m_recentSteps.pop_front();
    const int64_t count = std::ssize(m_recentSteps);
    if (count >= maxConsecutiveFaults && m_recentSteps[count - maxConsecutiveFaults] == step - maxConsecutiveFaults + 1)
        throw divergence(concat(maxConsecutiveFaults, " steps in a row could not be used. At step ", step, " ", fault));
    if (count >= maxSkippedInWindow) // Between them the run still learns, so its state is worth saving.
        throw failure(concat(count, " of the last ", std::min(step, windowSteps), " steps could not be used. At step ",
                             step, " ", fault, "."),
                      "Resume with a lower `lr`, or with `precision: fp32`.");
}

} // namespace burnish
