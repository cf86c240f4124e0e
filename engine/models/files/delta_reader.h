#pragma once

#include "models/family.h"
#include "models/files/weights_source.h"
#include "models/weight_delta.h"

// Fine-tunes that other tools have saved: adapters, or a model's own weights.
namespace burnish {

// Checks it against the model, if there is one. `notify` is told what is left out or assumed.
WeightDelta readDelta(const TensorFile& file, WeightsKind kind, const Family* model, const Notify& notify);

} // namespace burnish
