#pragma once

#include "train/preparation.h"

// What a run says of itself before its first step.
namespace burnish {

// A line on the checkpoint that it starts from; empty if there is none.
std::string describeStart(const Outset& outset);
std::string describeTraining(const PreparedRun& run);

// What a settled recipe does to save memory, as sentences: first what leaves the numbers alone, then what does not.
std::string describeSavings(const Recipe& recipe);
std::string describeLosses(const Recipe& recipe); // Only the second.
std::string describeMemory(const PreparedRun& run);

} // namespace burnish
