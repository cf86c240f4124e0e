#pragma once

#include "train/run_plan.h"

// The next leaner plan for a run that is out of memory in spite of its forecast. It differs only in the settings that
// the first plan was free to choose.
namespace burnish {

// True if the training device itself ran out of memory; on a GPU, a leaner plan takes more RAM. A multi-device run has
// no fallback, since all its workers would have to switch together.
bool canFallBack(const RunPlan& plan, const Error& error);

// Before step 1: the ceilings under which planRun gives a leaner plan. Nothing if there is none.
std::optional<MemoryCeilings> lowerCeilings(const RunPlan& plan, MemoryPhase failedPhase);

// From step 1 on, when only lossless savings are allowed. Nothing if all of them are in use.
std::optional<RunPlan> withLeanerSteps(const RunPlan& plan);
// Samples get only tiled VAE decoding, since the other savings would slow every step.
std::optional<RunPlan> withTiledSamples(const RunPlan& plan);

} // namespace burnish
