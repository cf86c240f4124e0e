#pragma once

#include "train/data_loader.h"
#include "train/errors.h"
#include "train/saver.h"
#include "train/train_step.h"

namespace burnish {

// Keeps a run going when memory runs out after it has begun, by changing its plan in place.
class MemoryRecovery {
public:
    struct Parts {
        PreparedRun& run;
        MemoryFallback& fallback;
        const DataLoader& loader;
        TrainStep& trainStep;
        Saver& saver;
        Channel& channel;
    };

    explicit MemoryRecovery(const Parts& parts) : m_parts(parts), m_proven(parts.run.recipe.memory) {}

    // Tries the work again after each shortage, until no leaner plan is left.
    template <class Work>
    std::invoke_result_t<Work> attempt(const Work& work) {
        for (bool isFirst = true;; isFirst = false) {
            try {
                auto result = work();
                m_proven = m_parts.run.recipe.memory;
                return result;
            } catch (...) {
                if (!makeRoom(currentError(), isFirst))
                    throw;
            }
        }
    }

    // Whether a preview that has failed so is worth another try.
    bool makeRoomForPreview(const Error& error);

    // The last that any work has succeeded with. One that did not help is not worth storing: it would slow the resume.
    const MemorySettings& provenPlan() const { return m_proven; }

private:
    bool makeRoom(const Error& error, bool isFirstMiss);
    void announce() const;

    Parts m_parts;
    MemorySettings m_proven;
};

} // namespace burnish
