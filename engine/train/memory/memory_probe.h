#pragma once

#include "runs/saved_state.h"
#include "train/data_loader.h"

namespace burnish {

// Runs the largest bucket forward and backward and generates a sample, while reserving the optimiser state that is not
// yet allocated, so that a plan that does not fit fails before step 1. On a CPU it runs only if the fit is in doubt. If
// it throws, `phase` says which of the two failed.
void probeMemory(const RunPlan& plan, const LoadedModel& model, const SavedState& restored, DataLoader& loader,
                 MemoryPhase& phase, Channel& channel);

} // namespace burnish
