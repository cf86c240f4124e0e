#pragma once

#include "models/groups.h"
#include "optim/ema.h"
#include "runs/saved_state.h"
#include "train/step.h"
#include "train/workers/gradient_reducer.h"

namespace burnish {

// Everything that a step changes: the trained tensors, their moments and averages, and the loss scale.
class TrainStep {
public:
    struct Outcome {
        BatchLoss loss;
        std::vector<GroupMetrics> groups; // None if the update was skipped.
        std::string fault;                // Why it was, unless the loss scale was only too large.
        double rateGain = 1;              // What the optimiser made of the rates.

        bool skipped() const { return groups.empty(); }
    };

    // `start.weights` are live tensors of the model that earlier training has changed. With `others`, each
    // of their Learners must start from the same state, and make the same steps.
    TrainStep(const Family& model, const Recipe& recipe, std::vector<MatchedGroup> groups, SavedState start = {},
              const std::optional<LossScaler>& scaler = {}, const Lpips* lpips = nullptr, Collective* others = nullptr);

    Outcome learn(int64_t step, std::span<const Example> batch, double rateFactor);
    // Called between micro-batches. If it throws, the step is given up and changes nothing.
    void setPoll(std::function<void()> poll) { m_objective.betweenMicroBatches = std::move(poll); }
    // Takes up a leaner plan, between steps.
    void follow(const MemorySettings& memory);

    // The live tensors of every group that has ever trained.
    SavedState state() const;
    const std::optional<LossScaler>& scaler() const { return m_scaler; }
    // False if an update failed half way.
    bool isWhole() const { return m_whole; }

private:
    void enter(int64_t step);
    Outcome optimizerStep(std::span<const Example> batch, double rateFactor);

    const Family* m_model;
    const Recipe* m_recipe;
    Objective m_objective;
    std::vector<MatchedGroup> m_groups;
    std::vector<TrainedGroup> m_active;
    NamedTensors m_weights;
    std::unique_ptr<Optimizer> m_optimizer;
    std::optional<Ema> m_average;
    std::optional<LossScaler> m_scaler;
    std::unique_ptr<GradientReducer> m_sum;
    bool m_whole = true;
};

} // namespace burnish
