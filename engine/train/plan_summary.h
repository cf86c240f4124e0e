#pragma once

#include "train/run_plan.h"

// The summary that a run prints before its first step.
namespace burnish {

// A line on the checkpoint that it starts from; empty if there is none.
std::string describeStart(const OpenedRun& run);
// A line on what is trained, and one or two on memory.
std::string describeRun(const RunPlan& plan);
// "It computes in bf16", without a full stop.
std::string describePrecision(const Recipe& recipe);
// A sentence or two on precision and determinism, or nothing for a CPU in fp32.
std::string describeNumerics(const Recipe& recipe, at::Device device);
// A sentence after a space, or nothing.
std::string describeGraphs(const MemoryPlan& plan);

// A resolved recipe's lossless and lossy memory savings, each as a sentence or empty.
std::string describeSavings(const Recipe& recipe, uint64_t streamedBytes = 0);
std::string describeLossySavings(const Recipe& recipe);
size_t countLossySavings(const Recipe& recipe);

} // namespace burnish
