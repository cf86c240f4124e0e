#pragma once

#include "core/image.h"
#include "runs/diff.h"

// One prompt and seed, sampled with each side of a diff.
namespace burnish {

struct SamplePair {
    std::string prompt;
    std::string seed;
    Image a;
    Image b;
};

// From the runs' saved samples, where both sides have one that was generated from just these weights with the same
// settings.
std::vector<SamplePair> savedPairs(const DiffSides& sides);

// Whether generating is fast even on a CPU.
bool arePairsQuick(const DiffSides& sides);
// Loads one side at a time, and generates the samples of the later one. `onProgress` may throw to cancel the work.
std::vector<SamplePair> generatePairs(const DiffSides& sides, const std::function<void(int64_t, int64_t)>& onProgress);

} // namespace burnish
