#pragma once

#include "runs/step_metrics.h"

namespace burnish {

inline constexpr int64_t fatalFaultsInARow = 3;

enum class RunHealth : std::uint8_t { Unknown, Learning, Stalled, Overfitting, Diverging };

struct Verdict {
    RunHealth course = RunHealth::Unknown;
    std::string finding; // A sentence.
    std::string advice;  // What to try. Empty when nothing is wrong.
};

// Tells from a run's metrics how it is going. docs/health.md states the rules.
class HealthMonitor {
public:
    // `firstValLoss` is that of step 0, and `heldOut` says whether the validation images are never trained on.
    explicit HealthMonitor(std::optional<double> firstValLoss = {}, bool heldOut = false);

    // `evenedLoss` is LossProfile's. Returns whether the verdict may have changed.
    bool add(const StepMetrics& metrics, double evenedLoss);
    // Its words suit a run that has ended as well as one that goes on.
    Verdict verdict() const;
    bool holdsOut() const { return m_heldOut; }

    struct Reading {
        int64_t step = 0;
        double loss = 0;
        double trainingLoss = 0; // The mean since the reading before.
    };

    // The lowest val_loss of those that can be compared with the latest.
    std::optional<Reading> best() const;

private:
    struct Block {
        double sum = 0;
        int64_t steps = 0;
        size_t examples = 0;

        double mean() const { return sum / static_cast<double>(steps); }
    };

    std::optional<Verdict> findFaults() const;
    std::optional<Verdict> findDivergence() const;
    std::optional<Verdict> findWreck() const;
    std::optional<Verdict> findOverfitting() const;
    std::optional<Verdict> findStall() const;
    Verdict describeProgress() const;

    bool m_heldOut;
    std::vector<Reading> m_readings;
    Block m_block;
    Block m_sinceReading;
    std::optional<double> m_level; // The mean of the last whole block.
    std::optional<double> m_lowestLevel;
    std::optional<int64_t> m_divergedStep; // The first at which it was diverging.
    int64_t m_faultsInARow = 0;
    std::string m_lastFault;
    double m_peakRate = 0;
    int64_t m_peakStep = 0; // Where the warm-up ended.
};

} // namespace burnish
