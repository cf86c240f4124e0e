#pragma once

#include "formats/lazy_tensor.h"

namespace burnish {

// Upcasts fp8 weights to bf16, which is exact. The scales of ComfyUI's "scaled" files are multiplied in, and their
// marker tensors dropped. Throws for any other quantisation.
LazyTensors dequantiseFp8(LazyTensors tensors);

} // namespace burnish
