#pragma once

#include "core/error.h"
#include "train/memory/memory_plan.h"

namespace burnish {

// The peak memory of the leanest plan that a recipe allows.
using MinBytes = std::function<uint64_t(const Recipe&)>;

struct Shortage {
    MemoryBudget budget;
    uint64_t bytes = 0;       // Available, within any `memory.budget`.
    int64_t sizeMultiple = 1; // Image sides are multiples of this.
    bool resumes = false;
    uint64_t textEncoderBytes = 0; // If encoding does not fit.
    bool hostIsShort = false;      // Block swap would fit with more RAM.
};

// Says what a recipe needs, and which changes to it would fit.
Error memoryShortageError(const Recipe& recipe, const MinBytes& minBytes, const Shortage& shortage);

} // namespace burnish
