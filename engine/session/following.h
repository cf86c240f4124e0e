#pragma once

#include "train/channel.h"

namespace burnish {

// Tells what a run's folder holds, in the events of a trainer. While another process trains the run, it goes on
// telling, and passes the channel's requests on. Never throws.
void follow(const RunFolder& run, Channel& channel);

// All but the summary and the previews. `readBytes` is advanced past the metrics that it holds.
RunStarted readRunSoFar(const RunFolder& run, uint64_t& readBytes);

} // namespace burnish
