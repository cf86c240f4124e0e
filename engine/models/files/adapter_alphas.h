#pragma once

#include "formats/tensor_file.h"
#include "models/weight_delta.h"

namespace burnish {

// Checks that each of the delta's adapters is whole, and gives it its alpha: that in `live`, which are the file's
// tensors under our names, or else that in its metadata. Returns whether the file stored an alpha for every adapter.
bool resolveAlphas(WeightDelta& delta, const TensorFile& file, const LazyTensors& live, const LayerTable& layers);

} // namespace burnish
