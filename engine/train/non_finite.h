#pragma once

#include "train/gradient_accumulation.h"

#include <deque>

// What is done about a step whose loss or gradient is not finite.
namespace burnish {

// Runs the batch forward again to find the first layer with a NaN or an infinity, and returns a clause that names it.
std::string traceNonFinite(const Family& model, std::span<const Example> batch, const Objective& objective,
                           const NamedTensors& gradients);

// Lets a run skip a rare non-finite step, but stops it after repeated ones.
class SkippedStepLimit {
public:
    // Throws once there have been too many.
    void record(int64_t step, const std::string& fault);

private:
    std::deque<int64_t> m_recentSteps;
};

} // namespace burnish
