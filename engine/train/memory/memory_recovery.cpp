#include "train/memory/memory_recovery.h"

#include "core/text.h"
#include "train/plan_summary.h"

namespace burnish {

// The first failure only gives up CUDA graphs and empties LibTorch's cache, which cuBLAS and cuDNN cannot allocate
// from, and renews the memory limit, since other programs may have left.
bool MemoryRecovery::recoverStep(const Error& error, bool isFirstFailure) {
    if (!canFallBack(m_plan, error) || !m_trainStep.isConsistent())
        return false;
    giveUpGraphs();
    if (!isFirstFailure) {
        std::optional<RunPlan> leaner = withLeanerSteps(m_plan);
        if (!leaner)
            return false;
        m_checkpointer.wait(); // A background save reads the model.
        switchTo(*std::move(leaner));
        m_trainStep.applyMemorySettings(m_plan.recipe.memory);
        m_plan.placement.beginTraining(m_model);
    }
    releaseCachedMemory(m_model.device());
    reserveVramMargin(m_model.device());
    return true;
}

bool MemoryRecovery::recoverSample(const Error& error) {
    if (!canFallBack(m_plan, error))
        return false;
    if (giveUpGraphs())
        return true;
    std::optional<RunPlan> tiled = withTiledSamples(m_plan);
    if (!tiled)
        return false;
    switchTo(*std::move(tiled));
    m_lastWorking.tileVae = m_plan.recipe.memory.tileVae;
    return true;
}

bool MemoryRecovery::giveUpGraphs() {
    const bool hadGraphs = m_trainStep.hasGraphs();
    m_trainStep.allowGraphs(false);
    if (hadGraphs) {
        releaseCachedMemory(m_model.device());
        m_channel.notify(notices::FastPathFailed{notices::FastPath::Graphs, "memory ran out"});
    }
    return hadGraphs;
}

void MemoryRecovery::switchTo(RunPlan leaner) {
    m_plan = std::move(leaner);
    m_channel.notify(notices::LeanerPlanTaken{describeSavings(m_plan.recipe)});
}

} // namespace burnish
