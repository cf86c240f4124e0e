#pragma once

#include "train/events.h"

#include <deque>

namespace burnish {

// Forecasts from the recent steps and the last previews and validation.
class EtaEstimator {
public:
    void recordStep(double seconds);
    void recordPreviews(double seconds) { m_previewSeconds = seconds; }
    void recordValidation(double seconds, int64_t everySteps) {
        m_validationShare = seconds / static_cast<double>(everySteps);
    }
    std::optional<Forecast> forecast(int64_t stepsLeft, int64_t previewRoundsLeft) const;

private:
    std::deque<double> m_stepSeconds;
    double m_previewSeconds = 0;
    double m_validationShare = 0; // In seconds a step.
};

} // namespace burnish
