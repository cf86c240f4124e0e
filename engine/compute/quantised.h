#pragma once

#include "recipe/recipe.h"

#include <ATen/core/Tensor.h>

namespace burnish {

// A frozen weight in fewer bits. In int8 each output channel has a scale. In NF4 (Dettmers et al. 2023) each block of
// 64 values has one, and a value is the nearest of 16 quantiles of a normal distribution.
class Quantised {
public:
    // A network's first and last layers are narrow, and would lose much to save little.
    static bool isWorthIt(at::IntArrayRef shape);
    static uint64_t bytesFor(at::IntArrayRef shape, BaseFormat format);

    Quantised(const at::Tensor& weight, BaseFormat format);

    // With each of its tensors passed through `move`.
    Quantised moved(const std::function<at::Tensor(const at::Tensor&)>& move) const;
    at::Tensor values() const; // In fp32.

private:
    std::vector<int64_t> m_shape;
    at::Tensor m_codes;  // [scales, bytes for each]
    at::Tensor m_scales; // [scales, 1]
    at::Tensor m_pairs;  // NF4's two values for each byte: [256, 2].
};

} // namespace burnish
