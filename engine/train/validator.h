#pragma once

#include "runs/step_metrics.h"
#include "train/data_loader.h"

namespace burnish {

// Measures the plain squared error on the same images, noise and timesteps each time.
class Validator {
public:
    // `probes` are the feed's. With none, nothing is ever due.
    Validator(const PreparedRun& run, std::vector<Example> probes);

    bool isOn() const { return !m_probes.empty(); }
    bool isDueAt(int64_t step) const;
    std::string name() const { return nameOfValLoss(m_run->recipe.validate.holdOut > 0); }
    Validation measure(const std::function<void()>& betweenMicroBatches = {}) const;
    // Says so, and gives up on a stop.
    Validation measure(Channel& channel) const;
    // The lowest of these steps' measurements that can be compared with this one's; infinity if there is none.
    double lowestIn(const std::vector<StepMetrics>& steps) const;
    // The step of the last gain, if `validate.patience` has run out since.
    std::optional<int64_t> stalledSince(const std::vector<StepMetrics>& steps) const;

private:
    const PreparedRun* m_run;
    std::vector<Example> m_probes;
    uint32_t m_set = 0;
};

} // namespace burnish
