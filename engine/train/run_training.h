#pragma once

#include "train/channel.h"
#include "train/train_request.h"

namespace burnish {

// Starts, resumes or forks a run, and trains it on the calling thread. Never throws: its last event is RunEnded or
// RunFailed, posted once the run's lock and memory are released and the workers that it started are gone.
void train(const TrainRequest& request, Channel& channel);

} // namespace burnish
