#pragma once

#include "models/layer_groups.h"
#include "optim/ema.h"
#include "runs/saved_state.h"
#include "train/gradient_accumulation.h"
#include "train/pass_graphs.h"
#include "train/workers/gradient_reducer.h"

namespace burnish {

// Runs training steps, and holds all that they change: the trained weights, the optimiser, the EMA and the loss scaler.
class TrainStep {
public:
    struct Outcome {
        BatchLoss loss;
        std::vector<GroupMetrics> groups; // None if the update was skipped.
        std::string fault;                // Why it was skipped; empty for an ordinary loss-scale overflow.
        double lrGain = 1;                // The optimiser's own factor on the learning rates, such as Prodigy's.
        std::string graphProblem;         // Why this was the last step to try CUDA graphs.

        bool skipped() const { return groups.empty(); }
    };

    // `start.weights` are live tensors of the model that earlier training has changed. With `collective`, every worker
    // must start from the same state, and make the same steps.
    TrainStep(const Family& model, const Recipe& recipe, std::vector<MatchedGroup> groups, SavedState start = {},
              const std::optional<LossScaler>& scaler = {}, const Lpips* lpips = nullptr,
              Collective* collective = nullptr);

    Outcome run(int64_t step, std::span<const Example> batch, double lrFactor);
    // Called between micro-batches. If it throws, the step is cancelled and changes nothing.
    void setPoll(std::function<void()> poll) { m_objective.betweenMicroBatches = std::move(poll); }
    // Whether steps replay as CUDA graphs, which keep their activations' memory between steps. That takes a single GPU,
    // and a recipe that canReplay().
    void allowGraphs(bool isAllowed);
    bool hasGraphs() const { return m_graphs != nullptr; }
    // Speeds up the passes of validation and samples, between steps.
    TrainedParameters::Staging stageLoras() const { return TrainedParameters::Staging(m_active.get()); }
    // Switches to a leaner plan, between steps.
    void applyMemorySettings(const MemorySettings& memory);

    // The live tensors of every group that has ever trained.
    SavedState state() const;
    const std::optional<LossScaler>& scaler() const { return m_scaler; }
    // False if an update failed half way.
    bool isConsistent() const { return m_isConsistent; }

private:
    void activateGroups(int64_t step);
    PendingLoss accumulate(std::span<const Example> batch, double lossScale);
    Outcome optimizerStep(std::span<const Example> batch, double lrFactor);

    const Family* m_model;
    const Recipe* m_recipe;
    Objective m_objective;
    std::vector<MatchedGroup> m_groups;
    std::unique_ptr<TrainedParameters> m_active;
    std::unique_ptr<PassGraphs> m_graphs;
    bool m_allowsGraphs = false;
    NamedTensors m_weights;
    std::unique_ptr<Optimizer> m_optimizer;
    std::optional<Ema> m_ema;
    std::optional<LossScaler> m_scaler;
    std::unique_ptr<GradientReducer> m_reducer;
    bool m_isConsistent = true;
};

} // namespace burnish
