#pragma once

#include "compute/adamw_step.h"

// AVX2 kernels, without autograd. Their results do not depend on the number of threads. Activations are fp32, and a
// weight may also be fp16 or bf16: it is upcast in the cache, a block at a time.
namespace burnish::cpu {

inline constexpr int64_t lanes = 8;

bool isEnabled();
// Whether the kernels can take these activations, and these widths.
bool supports(const at::Tensor& activations, std::initializer_list<int64_t> widths);

// [rows, depth] * [depth, columns] + [columns]. Either matrix may be transposed, and `bias` undefined.
at::Tensor matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias);

// Winograd convolution, 3 x 3 with a stride and a padding of 1. Images are contiguous [batch, height, width, channels].
at::Tensor conv2d(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias);
at::Tensor conv2dBackwardInput(const at::Tensor& gradient, const at::Tensor& weight);
at::Tensor conv2dBackwardWeight(const at::Tensor& image, const at::Tensor& gradient);

// Each is [batch, length, heads, headDim], and contiguous.
struct Heads {
    at::Tensor query;
    at::Tensor key;
    at::Tensor value;
};

struct AttentionOutput {
    at::Tensor output;
    at::Tensor logSumExp; // [batch, heads, queries]: of the scores, to base 2.
};

AttentionOutput attention(const Heads& heads);
Heads attentionBackward(const Heads& heads, const AttentionOutput& forward, const at::Tensor& gradient);

// In one pass over memory, norms included.
at::Tensor stepAdamW(const AdamWTensors& tensors, const OptimizerSettings& settings, double learningRate);

} // namespace burnish::cpu
