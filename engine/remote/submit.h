#pragma once

#include "remote/connection.h"
#include "remote/remote_run.h"

namespace burnish {

// With `installs`, it first puts Burnish and the CUDA libraries there if they are missing.
std::unique_ptr<Connection> connectTo(const Machine& machine, Prompts prompts, bool installs, Channel& channel);

// Sends what the run needs and starts its job. Returns the mirror's folder. It connects only once the run's settings
// and images have passed, unless `connection` is open already.
RunFolder submitJob(const TrainRequest& request, const Machine& machine, const RemoteOptions& options,
                    std::unique_ptr<Connection>& connection, Channel& channel);

} // namespace burnish
