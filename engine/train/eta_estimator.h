#pragma once

#include "train/events.h"

#include <deque>

namespace burnish {

// Estimates the time left from the recent steps, and the last samples and validation.
class EtaEstimator {
public:
    void recordStep(double seconds);
    void recordSamples(double seconds) { m_sampleSeconds = seconds; }
    void recordValidation(double seconds, int64_t everySteps) {
        m_validationSecondsPerStep = seconds / static_cast<double>(everySteps);
    }
    std::optional<EtaEstimate> estimate(int64_t stepsLeft, int64_t sampleRoundsLeft) const;

private:
    std::deque<double> m_stepSeconds;
    double m_sampleSeconds = 0;
    double m_validationSecondsPerStep = 0;
};

} // namespace burnish
