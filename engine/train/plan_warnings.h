#pragma once

#include "train/run_plan.h"

namespace burnish {

// Posts what looks wrong with the model, the images or the recipe, but does not keep the run from starting.
void warnAboutPlan(const RunPlan& plan, const Family& model, Channel& channel);

} // namespace burnish
