#include "train/eta_estimator.h"

#include <numeric>

namespace burnish {

void EtaEstimator::recordStep(double seconds) {
    constexpr size_t windowSize = 50;
    m_stepSeconds.push_back(seconds);
    if (m_stepSeconds.size() > windowSize)
        m_stepSeconds.pop_front();
}

std::optional<EtaEstimate> EtaEstimator::estimate(int64_t stepsLeft, int64_t sampleRoundsLeft) const {
    if (m_stepSeconds.size() < 3)
        return std::nullopt;
    // The oldest is left out, because a run's first step also pays for choosing kernels.
    const double mean = std::accumulate(m_stepSeconds.begin() + 1, m_stepSeconds.end(), 0.0) /
                        static_cast<double>(m_stepSeconds.size() - 1);
    return EtaEstimate{mean, (mean + m_validationSecondsPerStep) * static_cast<double>(stepsLeft) +
                                 m_sampleSeconds * static_cast<double>(sampleRoundsLeft)};
}

} // namespace burnish
