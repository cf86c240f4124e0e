#pragma once

#include "train/example.h"
#include "train/preparation.h"

namespace burnish {

// Before any step, refuses a group that could not learn, however late it joins: one whose rate is too small to change
// its weights, or that a trial pass of `example` does not reach. Warns of layers that the pass misses. Leaves the model
// as it was, and returns a line on what it found.
std::string requireGroupsCanLearn(const PreparedRun& run, Example example, Channel& channel);

} // namespace burnish
