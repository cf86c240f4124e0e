#pragma once

#include "recipe/recipe.h"

#include <ATen/core/Tensor.h>

namespace burnish {

// A quantised frozen weight. int8 has a scale for each output channel. NF4 (Dettmers et al. 2023) has one for each
// block of 64 values, and a value is the nearest of 16 quantiles of a normal distribution.
class Quantised {
public:
    // False for narrow layers, such as the first and last: much error, little memory saved.
    static bool isWorthIt(at::IntArrayRef shape);
    static uint64_t bytesFor(at::IntArrayRef shape, BaseFormat format);

    Quantised(const at::Tensor& weight, BaseFormat format);

    // With each of its tensors passed through `move`.
    Quantised moved(const std::function<at::Tensor(const at::Tensor&)>& move) const;
    at::Tensor values() const; // Dequantised, in fp32.

private:
    std::vector<int64_t> m_shape;
    at::Tensor m_codes;  // [scales, bytes for each]
    at::Tensor m_scales; // [scales, 1]
    at::Tensor m_pairs;  // NF4's two values for each byte: [256, 2].
};

} // namespace burnish
