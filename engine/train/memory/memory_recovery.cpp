#include "train/memory/memory_recovery.h"

#include "train/summary.h"

namespace burnish {

// The first miss changes no plan. Other programs may have left since the limit was set, and cuBLAS and cuDNN cannot
// take what lies in LibTorch's cache.
bool MemoryRecovery::makeRoom(const Error& error, bool isFirstMiss) {
    const auto& [run, fallback, loader, trainStep, saver, channel] = m_parts;
    if (!fallback.answers(error) || !trainStep.isWhole())
        return false;
    if (!isFirstMiss) {
        const std::optional<MemoryFallback::Leaner> leaner = fallback.leanerSteps();
        if (!leaner)
            return false;
        loader.awaitPrefetch();
        saver.wait(); // It reads the model.
        run.recipe.memory = leaner->memory;
        announce();
        trainStep.follow(leaner->memory);
        leaner->placement.beginTraining(*run.model);
    }
    releaseCachedMemory(run.model->device());
    keepOutOfMargin(run.model->device());
    return true;
}

bool MemoryRecovery::makeRoomForPreview(const Error& error) {
    if (!m_parts.fallback.answers(error) || !m_parts.fallback.tilePreviews())
        return false;
    m_parts.loader.awaitPrefetch();
    m_parts.run.recipe.memory.tileVae = m_proven.tileVae = Tiling::Previews;
    announce();
    return true;
}

void MemoryRecovery::announce() const {
    m_parts.channel.post(
        NoticeGiven{"Memory ran out, so the run takes a leaner plan that keeps its numbers, and goes on. " +
                    describeSavings(m_parts.run.recipe)});
}

} // namespace burnish
