#pragma once

#include "core/picture.h"

#include <ATen/core/Tensor.h>

// Between pictures and the [3, height, width] tensors in [-1, 1] that models read and write.
namespace burnish {

at::Tensor toPixels(const Picture& picture);
Picture toPicture(const at::Tensor& pixels);

} // namespace burnish
