#pragma once

#include "runs/samples.h"

namespace burnish {

struct Recommendation {
    int64_t step = 0;
    std::string reason; // A sentence.
};

// The checkpoint whose samples are most like the dataset, before they start to copy it or to ignore their prompts. It
// reads only the samples' scores, and is empty if no checkpoint has a likeness.
std::optional<Recommendation> recommendCheckpoint(const RunFolder& run);
std::optional<Recommendation> recommendCheckpoint(const RunFolder& run, const ScoreHistory& scores);

} // namespace burnish
