#pragma once

#include "train/events.h"

#include <deque>

namespace burnish {

// Forecasts from the recent steps and the last round of previews.
class Pace {
public:
    void recordStep(double seconds);
    void recordPreviews(double seconds) { m_previewSeconds = seconds; }
    std::optional<Forecast> forecast(int64_t stepsLeft, int64_t previewRoundsLeft) const;

private:
    std::deque<double> m_stepSeconds;
    double m_previewSeconds = 0;
};

} // namespace burnish
