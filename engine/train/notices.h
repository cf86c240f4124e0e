#pragma once

#include "train/preparation.h"

namespace burnish {

// Posts what looks wrong with the model, the images or the recipe, but does not keep the run from starting.
void giveNotices(const PreparedRun& run, Channel& channel);

} // namespace burnish
