#pragma once

#include "train/run_plan.h"

namespace burnish {

// Posts what looks wrong with the model, the images or the recipe, but does not keep the run from starting.
void warnAboutPlan(const RunPlan& plan, const Family& model, Channel& channel);

// Sentences about pairs that have no instruction, or whose own captions displace their dataset's.
std::vector<std::string> describeInstructionFlaws(const Recipe& recipe, const Dataset& dataset);

} // namespace burnish
