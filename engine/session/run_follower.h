#pragma once

#include "train/channel.h"

namespace burnish {

// Replays a run's folder as the events of a trainer. While another process trains the run, it tails the folder, and
// forwards the channel's commands. Never throws.
void follow(const RunFolder& run, Channel& channel);

// All but the summary and the sample slots. `readBytes` is advanced past the metrics that it holds.
RunStarted readRunSoFar(const RunFolder& run, uint64_t& readBytes);

} // namespace burnish
