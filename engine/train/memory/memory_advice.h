#pragma once

#include "core/error.h"
#include "train/memory/memory_plan.h"

namespace burnish {

// Of the leanest plan that a recipe allows.
using LeastBytes = std::function<uint64_t(const Recipe&)>;

struct Shortage {
    MemoryBudget room;
    uint64_t bytes = 0;   // Of the room, within any budget.
    int64_t sideStep = 1; // The model's.
    bool resumes = false;
    uint64_t textEncoderBytes = 0; // If encoding does not fit.
    bool hostIsShort = false;      // With more of it, offloading would do.
};

// Says what a recipe needs, and which changes to it would fit.
Error refusalOf(const Recipe& recipe, const LeastBytes& leastBytes, const Shortage& shortage);

} // namespace burnish
