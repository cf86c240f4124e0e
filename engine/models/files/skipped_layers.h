#pragma once

#include "models/files/pipeline.h"

namespace burnish {

// SDXL and `model.clip_skip` leave the end of the first text encoder unused, and published files have it missing or
// full of NaN. Each such tensor becomes a copy of its like in the first layer, so that LoRAs that name it still fit and
// exports are whole. Sound tensors stay as they are.
void repairSkippedLayers(Pipeline& pipeline);

} // namespace burnish
