#pragma once

#include "core/error.h"
#include "train/memory/memory_plan.h"

namespace burnish {

// The peak memory of the leanest plan that a recipe allows.
using MinBytes = std::function<uint64_t(const Recipe&)>;

struct Shortage {
    MemoryBudget budget;
    uint64_t bytes = 0;   // Available, within any `memory.budget`.
    int64_t sideStep = 1; // The model's.
    bool resumes = false;
    uint64_t textEncoderBytes = 0; // If encoding does not fit.
    bool hostIsShort = false;      // With more RAM, block swap would do.
};

// Says what a recipe needs, and which changes to it would fit.
Error memoryShortageError(const Recipe& recipe, const MinBytes& minBytes, const Shortage& shortage);

} // namespace burnish
