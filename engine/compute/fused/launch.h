#pragma once

#include "compute/autograd.h"

#include <variant>

// The enumeration, the host's table and a GPU's entry points all come from this list.
// clang-format off
#define BURNISH_FORMULAS(EACH) \
    EACH(Geglu) EACH(GegluBackward) EACH(Swiglu) EACH(SwigluBackward) \
    EACH(GroupNormSums) EACH(GroupNormStats) EACH(GroupNorm) \
    EACH(GroupNormBackwardSums) EACH(GroupNormBackwardStats) EACH(GroupNormBackward) \
    EACH(LayerNorm) EACH(LayerNormBackward) EACH(LayerNormSums) \
    EACH(QuantiseInt8) EACH(QuantiseFp8) EACH(QuantiseNf4) \
    EACH(DequantiseInt8) EACH(DequantiseFp8) EACH(DequantiseNf4) \
    EACH(DequantiseInt32) EACH(DequantiseFp32) EACH(DequantiseGgml) \
    EACH(RmsNormRope) EACH(RmsNormRopeBackward)
// clang-format on

// Runs the fused kernels of formulas/, on any device.
namespace burnish {

enum class Formula : std::uint8_t {
#define BURNISH_ENUMERATOR(name) name,
    BURNISH_FORMULAS(BURNISH_ENUMERATOR)
#undef BURNISH_ENUMERATOR
};

struct KernelCall {
    Formula formula;
    at::ScalarType type; // Of the activations: fp32, bf16 or fp16.
    int64_t rows;
    Tensors inputs; // Matrices with adjacent columns, or vectors. An input may be undefined.
    Tensors outputs;
    std::vector<std::variant<int, float>> numbers;

    // The bytes of the formula's struct.
    std::vector<std::byte> arguments() const;
};

void launch(const KernelCall& call);
void launchOnHost(const KernelCall& call);

// False where the operators must be LibTorch's own: for another type, or on a GPU where the kernels are not proven.
bool usesFusedKernels(at::Device device, at::ScalarType type);
inline bool usesFusedKernels(const at::Tensor& activations) {
    return activations.numel() > 0 && usesFusedKernels(activations.device(), activations.scalar_type());
}
// For a device other than the CPU, in the whole process.
void enableFusedKernels(at::Device device, bool isOn);

// [..., width] -> [rows, width], as a kernel takes it. It is a view where the strides allow.
at::Tensor asRows(const at::Tensor& tensor);

} // namespace burnish
