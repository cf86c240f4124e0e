#pragma once

#include "train/inheritance.h"
#include "train/validator.h"

namespace burnish {

struct LoopParts {
    PreparedRun& run; // A leaner plan changes its `memory`.
    MemoryFallback& memory;
    LockedRun& held;
    WorkerGroup& workers;
    DataLoader& loader;
    const Validator& validator;
    bool attended = false;
};

// Posts RunStarted with `summary`, then steps, validates, saves and previews. On a stop or a failure it saves what can
// be saved.
RunEnded trainTo(int64_t lastStep, const LoopParts& parts, Inheritance inheritance, const std::string& summary,
                 Channel& channel);

} // namespace burnish
