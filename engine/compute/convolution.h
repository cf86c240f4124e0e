#pragma once

#include "compute/weight.h"

namespace burnish {

// In the precision of the thread's Autocast, and channels-last, as tensor cores and oneDNN want it. It saves no copy of
// the weight for the backward pass, and saves its input only if the weight is trained. The bias may be undefined.
at::Tensor conv2d(const at::Tensor& input, const Weight& weight, const at::Tensor& bias, int64_t stride,
                  int64_t padding);

// Views: [batch, channels, height, width] <-> [batch, height, width, channels]
inline at::Tensor toChannelsLast(const at::Tensor& image) {
    return image.permute({0, 2, 3, 1});
}

inline at::Tensor toChannelsFirst(const at::Tensor& image) {
    return image.permute({0, 3, 1, 2});
}

} // namespace burnish
