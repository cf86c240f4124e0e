#pragma once

#include "runs/saved_state.h"
#include "train/feed.h"

namespace burnish {

// Takes a micro-batch of the largest bucket through both passes and draws a preview, beside as much memory as the
// optimiser has yet to take, so that a run that does not fit fails before step 1. `inherited` is what it has taken.
void tryTheFit(const PreparedRun& run, const SavedState& inherited, Feed& feed, Channel& channel);

} // namespace burnish
