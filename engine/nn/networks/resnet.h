#pragma once

#include "nn/layers.h"

namespace burnish {

// The residual block of both the UNet and the VAE. A `timeWidth` of 0 makes one without a timestep embedding.
class Resnet {
public:
    Resnet(const Weights& weights, int64_t in, int64_t out, GroupNormConfig normConfig, int64_t timeWidth = 0);

    // [batch, in, height, width], [batch, timeWidth] -> [batch, out, height, width]
    at::Tensor operator()(const at::Tensor& image, const at::Tensor& time = {}) const;

private:
    GroupNorm m_norm1;
    Conv m_conv1;
    GroupNorm m_norm2;
    Conv m_conv2;
    std::optional<Linear> m_timeProjection;
    std::optional<Conv> m_shortcut;
};

} // namespace burnish
