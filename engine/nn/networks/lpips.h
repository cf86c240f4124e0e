#pragma once

#include "nn/layers.h"

namespace burnish {

// LPIPS, a perceptual distance between images (Zhang et al. 2018): version 0.1, on VGG-16.
class Lpips {
public:
    static constexpr int64_t minSide = 16; // The trunk halves an image four times.

    // `trunk` has torchvision's names, and `heads` those of the `lpips` package.
    Lpips(const Weights& trunk, const Weights& heads);

    // Two of [batch, 3, height, width] in [-1, 1] -> [batch]
    at::Tensor operator()(const at::Tensor& a, const at::Tensor& b) const;

private:
    struct Stage {
        std::vector<Conv> convolutions;
        Conv head;
    };

    std::vector<at::Tensor> featuresOf(const at::Tensor& pixels) const;

    std::vector<Stage> m_stages;
};

} // namespace burnish
