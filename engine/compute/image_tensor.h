#pragma once

#include "core/image.h"

#include <ATen/core/Tensor.h>

// Between images and the [channels, height, width] tensors in [-1, 1] that models read and write: RGB, or RGBA.
namespace burnish {

at::Tensor toUint8(const Image& image);       // [1, 3, height, width] and channels-last.
at::Tensor toPixels(const at::Tensor& bytes); // From 0..255 to -1..1.
at::Tensor toPixels(const Image& image, Transparency transparency = Transparency::OnWhite); // RGBA if it keeps any.
Image toImage(const at::Tensor& pixels);
at::Tensor onWhite(const at::Tensor& pixels); // To RGB. There may be a batch dimension.

} // namespace burnish
