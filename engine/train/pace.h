#pragma once

#include "train/events.h"

#include <chrono>
#include <deque>

namespace burnish {

class Stopwatch {
public:
    double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - m_start).count(); }

private:
    std::chrono::steady_clock::time_point m_start = std::chrono::steady_clock::now();
};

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
