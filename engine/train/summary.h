#pragma once

#include "train/preparation.h"

// What a run says of itself before its first step.
namespace burnish {

// A line on the checkpoint that it starts from; empty if there is none.
std::string describeStart(const Outset& outset);
std::string describeTraining(const PreparedRun& run);
// Of a settled recipe on a GPU.
std::string describeArithmetic(const Recipe& recipe);

// What a settled recipe does to save memory, as a sentence or nothing: without changing the numbers, and otherwise.
std::string describeSavings(const Recipe& recipe);
std::string describeLosses(const Recipe& recipe);
std::string describeMemory(const PreparedRun& run);

} // namespace burnish
