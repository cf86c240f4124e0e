#pragma once

#include "runs/step_metrics.h"

namespace burnish {

inline constexpr int64_t maxConsecutiveFaults = 3;

enum class RunHealth : std::uint8_t { Unknown, Learning, Stalled, Overfitting, Diverging };

struct HealthVerdict {
    RunHealth health = RunHealth::Unknown;
    std::string finding; // A sentence.
    std::string advice;  // What to try. Empty when nothing is wrong.
};

// Detects divergence, overfitting and stalls from a run's metrics. docs/health.md states the rules.
class HealthMonitor {
public:
    // `firstValLoss` is that of step 0, and `heldOut` says whether the validation images are never trained on.
    explicit HealthMonitor(std::optional<double> firstValLoss = {}, bool heldOut = false);

    // `normalisedLoss` comes from LossProfile::add. Returns whether the verdict may have changed.
    bool add(const StepMetrics& metrics, double normalisedLoss);
    // Worded to suit both a running and a finished run.
    HealthVerdict verdict() const;
    bool holdsOut() const { return m_heldOut; }

    struct Reading {
        int64_t step = 0;
        double loss = 0;
        double trainingLoss = 0; // The mean since the previous validation.
    };

    // The lowest val_loss of those that can be compared with the latest.
    std::optional<Reading> best() const;

private:
    struct LossWindow {
        double sum = 0;
        int64_t steps = 0;
        size_t examples = 0;

        double mean() const { return sum / static_cast<double>(steps); }
    };

    std::optional<HealthVerdict> findFaults() const;
    std::optional<HealthVerdict> findDivergence() const;
    std::optional<HealthVerdict> findCollapse() const;
    std::optional<HealthVerdict> findOverfitting() const;
    std::optional<HealthVerdict> findStall() const;
    HealthVerdict describeProgress() const;

    bool m_heldOut;
    std::vector<Reading> m_validations;
    LossWindow m_window;
    LossWindow m_sinceValidation;
    std::optional<double> m_windowLoss; // The mean loss of the last complete window.
    std::optional<double> m_lowestWindowLoss;
    std::optional<int64_t> m_divergedStep; // The first at which it was diverging.
    int64_t m_consecutiveFaults = 0;
    std::string m_lastFault;
    double m_peakLr = 0;
    int64_t m_peakStep = 0; // Where the warm-up ended.
};

} // namespace burnish
