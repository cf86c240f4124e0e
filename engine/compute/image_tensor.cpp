#include "compute/image_tensor.h"

#include <ATen/ops/tensor.h>

namespace burnish {

at::Tensor toUint8(const Image& image) {
    return at::tensor(image.rgb, at::kByte).view({1, image.size.height, image.size.width, 3}).permute({0, 3, 1, 2});
}

at::Tensor toPixels(const at::Tensor& bytes) {
    return bytes.to(at::kFloat).div(127.5).sub(1);
}

at::Tensor toPixels(const Image& image) {
    return toPixels(toUint8(image)[0].contiguous());
}

Image toImage(const at::Tensor& pixels) {
    const at::Tensor levels = pixels.div(2).add(0.5).clamp(0, 1).mul(255).round();
    const at::Tensor bytes = levels.to(at::kByte).permute({1, 2, 0}).contiguous().cpu();
    const auto* first = bytes.const_data_ptr<uint8_t>();
    return {{pixels.size(2), pixels.size(1)}, {first, first + bytes.numel()}};
}

} // namespace burnish
