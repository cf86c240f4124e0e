#pragma once

#include "formats/lazy_tensor.h"

namespace burnish {

// Weights in fp8 come as bf16, which holds each such value exactly. ComfyUI's "scaled" files keep a factor beside a
// weight: it is multiplied in, and the tensors that only describe the format are left out. Refuses weights that are
// quantised in any other way.
LazyTensors withoutFp8(LazyTensors tensors);

} // namespace burnish
