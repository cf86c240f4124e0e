#pragma once

#include "models/family.h"
#include "models/weight_delta.h"
#include "runs/base_model.h"

namespace burnish {

// Adapters in a form that ComfyUI and A1111 apply as Burnish does. A DoRA along the outputs becomes the nearest LoRA,
// for which the model must be loaded, and `notify` is told the share that it keeps.
WeightDelta forComfy(WeightDelta delta, const Family& model, const Notify& notify, const StageProgress& onProgress);

} // namespace burnish
