#include "compute/image_tensor.h"

#include <ATen/ops/tensor.h>

namespace burnish {
namespace {

at::Tensor fromInterleaved(const std::vector<uint8_t>& bytes, Size size) {
    return at::tensor(bytes, at::kByte).view({1, size.height, size.width, -1}).permute({0, 3, 1, 2});
}

std::vector<uint8_t> toInterleaved(const at::Tensor& pixels) {
    const at::Tensor levels = pixels.div(2).add(0.5).clamp(0, 1).mul(255).round();
    const at::Tensor bytes = levels.to(at::kByte).permute({1, 2, 0}).contiguous().cpu();
    const auto* first = bytes.const_data_ptr<uint8_t>();
    return {first, first + bytes.numel()};
}

} // namespace

at::Tensor toUint8(const Image& image) {
    return fromInterleaved(image.rgb, image.size);
}

at::Tensor toPixels(const at::Tensor& bytes) {
    return bytes.to(at::kFloat).div(127.5).sub(1);
}

at::Tensor toPixels(const Image& image, Transparency transparency) {
    const bool hasAlpha = transparency == Transparency::Kept && !image.rgba.empty();
    return toPixels(fromInterleaved(hasAlpha ? image.rgba : image.rgb, image.size)[0].contiguous());
}

Image toImage(const at::Tensor& pixels) {
    return {{pixels.size(2), pixels.size(1)},
            toInterleaved(onWhite(pixels)),
            pixels.size(0) == 4 ? toInterleaved(pixels) : std::vector<uint8_t>()};
}

at::Tensor onWhite(const at::Tensor& pixels) {
    if (pixels.size(-3) == 3)
        return pixels;
    const at::Tensor bounded = pixels.clamp(-1, 1);
    return (bounded.narrow(-3, 0, 3) - 1) * (bounded.narrow(-3, 3, 1) + 1) / 2 + 1;
}

} // namespace burnish
