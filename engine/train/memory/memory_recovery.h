#pragma once

#include "train/checkpointer.h"
#include "train/exception_to_error.h"
#include "train/memory/memory_fallback.h"
#include "train/train_step.h"

namespace burnish {

// Keeps a run going when it runs out of memory after it has begun, by switching to a leaner plan.
class MemoryRecovery {
public:
    MemoryRecovery(const RunPlan& plan, const Family& model, TrainStep& trainStep, Checkpointer& checkpointer,
                   Channel& channel)
        : m_plan(plan), m_lastWorking(plan.recipe.memory), m_model(model), m_trainStep(trainStep),
          m_checkpointer(checkpointer), m_channel(channel) {}

    // Tries the work again after each out-of-memory error, until no leaner plan is left.
    template <class Work>
    std::invoke_result_t<Work> retry(const Work& work) {
        for (bool isFirst = true;; isFirst = false) {
            try {
                auto result = work();
                m_lastWorking = m_plan.recipe.memory;
                return result;
            } catch (...) {
                if (!recoverStep(currentError(), isFirst))
                    throw;
            }
        }
    }

    // Returns whether a sample that has failed with this error is worth another try.
    bool recoverSample(const Error& error);

    const RunPlan& currentPlan() const { return m_plan; }
    // The last settings that worked. Those that did not help are not stored: they would slow a resume.
    const MemorySettings& provenSettings() const { return m_lastWorking; }

private:
    bool recoverStep(const Error& error, bool isFirstFailure);
    bool giveUpGraphs(); // Returns whether there were any.
    void switchTo(RunPlan leaner);

    RunPlan m_plan;
    MemorySettings m_lastWorking;
    const Family& m_model;
    TrainStep& m_trainStep;
    Checkpointer& m_checkpointer;
    Channel& m_channel;
};

} // namespace burnish
