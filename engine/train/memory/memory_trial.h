#pragma once

#include "runs/saved_state.h"
#include "train/data_loader.h"

namespace burnish {

// Takes a micro-batch of the largest bucket through both passes and draws a preview, beside as much memory as the
// optimiser has yet to take, so that a plan that does not fit runs out before step 1. `inherited` is what it has taken.
// `onPreview` is called between the two.
void tryTheFit(const PreparedRun& run, const SavedState& inherited, DataLoader& loader, Channel& channel,
               const std::function<void()>& onPreview);

} // namespace burnish
