#pragma once

#include "runs/health_monitor.h"
#include "runs/loss_profile.h"
#include "train/events.h"

#include <set>

namespace burnish {

// The health verdict and the loss profile of a run, from its metrics. The terminal and the window each keep one, so
// they say the same, whether the run is live or read from its folder.
class RunReview {
public:
    struct HardImage {
        const DatasetImage* image = nullptr;
        double ratio = 1;
    };

    RunReview() = default;
    // Does not replay `start.history`: call add() for each step.
    explicit RunReview(const RunStarted& start);

    // Returns the step's loss with the timesteps' effect removed.
    double add(const StepMetrics& metrics);

    const HealthVerdict& verdict() const { return m_verdict; }
    // Returns the verdict once for each kind of problem.
    std::optional<HealthVerdict> takeWarning();
    std::optional<double> valLoss() const { return m_valLoss; } // The latest.
    const HealthMonitor& healthMonitor() const { return m_healthMonitor; }
    const LossProfile& profile() const { return m_profile; }
    // The images with a loss above the average, the highest first.
    std::vector<HardImage> hardest(size_t maxCount) const;

private:
    std::shared_ptr<const Dataset> m_dataset;
    std::unordered_map<uint32_t, const DatasetImage*> m_images;
    LossProfile m_profile;
    HealthMonitor m_healthMonitor;
    HealthVerdict m_verdict;
    std::set<RunHealth> m_warnedOf;
    std::optional<double> m_valLoss;
    bool m_lastStepHadFault = false; // The trainer reports those itself.
};

} // namespace burnish
