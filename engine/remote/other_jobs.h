#pragma once

#include "remote/connection.h"

namespace burnish {

// Stops this client's jobs whose runs have been resumed elsewhere meanwhile, and names the runs that still need the
// machine.
std::vector<std::string> stopStaleJobs(Connection& connection);

} // namespace burnish
