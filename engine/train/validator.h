#pragma once

#include "runs/step_metrics.h"
#include "train/data_loader.h"

namespace burnish {

// Measures the plain squared error on the same images, noise and timesteps each time.
class Validator {
public:
    // `examples` are the DataLoader's validation examples. With none, nothing is ever due.
    Validator(const RunPlan& plan, const Family& model, std::vector<Example> examples);

    bool isOn() const { return !m_examples.empty(); }
    bool isDueAt(int64_t step) const;
    std::string name() const { return nameOfValLoss(m_plan.recipe.validate.holdOut > 0); }
    Validation measure(const std::function<void()>& betweenMicroBatches = {}) const;
    // Posts the stage, and throws StopRequested on a stop.
    Validation measure(Channel& channel) const;
    // The lowest validation loss among these steps on the same validation set; infinity if there is none.
    double lowestIn(const std::vector<StepMetrics>& steps) const;
    // Early stopping: the step of the last improvement, if `validate.patience` has run out since.
    std::optional<int64_t> stalledSince(const std::vector<StepMetrics>& steps) const;

private:
    const RunPlan& m_plan;
    const Family& m_model;
    std::vector<Example> m_examples;
    uint32_t m_setHash = 0;
};

} // namespace burnish
