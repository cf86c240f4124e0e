#pragma once

#include "train/channel.h"

namespace burnish {

// Replays a run's folder as the events of a trainer. While another process trains the run, it tails the folder, and
// forwards the channel's commands. Never throws.
void follow(const RunFolder& run, Channel& channel);

// Fills all but `summary` and `sampleSlots`. Advances `readBytes` past the metrics that were read.
RunStarted readRunSoFar(const RunFolder& run, uint64_t& readBytes);

} // namespace burnish
