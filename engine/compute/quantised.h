#pragma once

#include "recipe/recipe.h"

#include <ATen/core/Tensor.h>

namespace burnish {

enum class GgmlType : unsigned char;
struct PackedValues;

// A quantised frozen weight. int8 and fp8 have a scale for each output channel. NF4 (Dettmers et al. 2023) has one for
// each block of 64 values, and a value is the nearest of 16 quantiles of a normal distribution. A weight that its
// file holds quantised keeps that format: one of GGUF's, or int8, whose columns may be rotated (ConvRot).
class Quantised {
public:
    // False for narrow layers, such as the first and last: much error, little memory saved.
    static bool isWorthIt(at::IntArrayRef shape);
    static uint64_t bytesFor(at::IntArrayRef shape, BaseFormat format);

    // A product of 8 bits is made in parts, whose 32-bit sums take at most this.
    static constexpr int64_t sumsBytes = 128L << 20U;

    Quantised(const at::Tensor& weight, BaseFormat format); // The weight is on the host.
    // Its codes stay on the host too, and are to be moved to `device`.
    Quantised(const PackedValues& packed, at::IntArrayRef shape, at::Device device);

    // With each of its tensors passed through `move`.
    Quantised moved(const std::function<at::Tensor(const at::Tensor&)>& move) const;
    at::Tensor values(at::ScalarType type) const;
    // Those rows of a matrix. It must not be in NF4.
    Quantised rowsAt(const at::Tensor& indices) const;

    // Products in 8 bits, for which each row of the activations is quantised too.
    bool canMultiply(const at::Tensor& rows) const;
    // [rows, in] * weightᵀ + addend. That is undefined, a bias or a matrix, and the result may take a matrix's memory.
    at::Tensor forward(const at::Tensor& rows, const at::Tensor& addend) const;
    // [rows, out] * weight + addend
    at::Tensor backward(const at::Tensor& rows, const at::Tensor& addend) const;

private:
    at::Tensor multiply(const at::Tensor& rows, const at::Tensor& addend, bool isForward) const;
    at::Tensor dequantised(at::ScalarType type) const;
    at::Tensor decodedBlocks(at::ScalarType type) const;
    at::Tensor rotated(const at::Tensor& rows) const;

    BaseFormat m_format;
    std::vector<int64_t> m_shape;
    at::Tensor m_codes;                           // [scales, bytes for each]
    at::Tensor m_scales;                          // [scales, 1]
    at::Tensor m_quantiles;                       // NF4's.
    std::optional<GgmlType> m_blocks;             // GGUF's type. Each row of the codes then holds its own scales.
    std::shared_ptr<const at::Tensor> m_rotation; // ConvRot's matrix on the device, which all layers share.
};

} // namespace burnish
