#pragma once

#include "train/channel.h"

namespace burnish {

// Replays a run's folder as the events of a trainer. While another process trains the run, it tails the folder, and
// forwards the channel's commands. Never throws.
void follow(const RunFolder& run, Channel& channel);

// The same for as long as another process holds the run, and with no last event. It may throw.
void followWhileHeld(const RunFolder& run, Channel& channel);

} // namespace burnish
