#pragma once

#include "compute/distributed_launch.h"
#include "train/channel.h"

namespace burnish {

// Runs a worker of rank 1 or higher, on the calling thread. A stop sent to the channel is passed on to the leader.
// RunEnded or RunFailed may be posted while the thread is still busy. A worker holds nothing that is worth keeping, so
// the process should then end without waiting for it.
void runWorkerLoop(const Launch& launch, const std::string& devices, Channel& channel);

} // namespace burnish
