#pragma once

#include "compute/adamw_step.h"

// AVX2 kernels, without autograd. Their results do not depend on the number of threads. Activations are fp32, and a
// weight may also be fp16 or bf16: it is upcast in the cache, a block at a time.
namespace burnish::cpu {

inline constexpr int64_t lanes = 8;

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

// A group norm of contiguous [batch, pixels, channels], and SiLU after it if `appliesSilu`.
struct GroupNormArgs {
    at::Tensor input;
    at::Tensor weight;
    at::Tensor bias;
    int64_t groups = 1;
    double epsilon = 0;
    bool appliesSilu = false;
};

struct GroupNormStats {
    at::Tensor means; // Each is [batch, channels], and the same throughout a group.
    at::Tensor inverseStds;
};

GroupNormStats groupNormStats(const GroupNormArgs& norm);
at::Tensor groupNormForward(const GroupNormArgs& norm, const GroupNormStats& stats);
// The gradients of the input, the weight and the bias.
std::vector<at::Tensor> groupNormBackward(const GroupNormArgs& norm, const GroupNormStats& stats,
                                          const at::Tensor& gradient);

// RMSNorm over each head of contiguous [batch, length, heads, width], then interleaved RoPE.
struct RmsNormRope {
    at::Tensor input;
    at::Tensor weight;
    at::Tensor cosSin; // [2, length, width]: each pair's cosine twice, and its sine as -sin and sin.
    double epsilon = 0;
};

at::Tensor rmsNormRopeForward(const RmsNormRope& norm);
// The gradients of the input and the weight.
std::vector<at::Tensor> rmsNormRopeBackward(const RmsNormRope& norm, const at::Tensor& gradient);

// Contiguous [..., 2 * width] -> [..., width]
at::Tensor geglu(const at::Tensor& input);
at::Tensor gegluBackward(const at::Tensor& input, const at::Tensor& gradient);

// In one pass over memory, norms included.
at::Tensor stepAdamW(const AdamWLists& lists, const OptimizerSettings& settings, double learningRate);

} // namespace burnish::cpu
