#pragma once

#include "compute/adamw_step.h"

// Fast kernels for processors with AVX2. They know nothing of autograd, and their bits do not depend on the number of
// threads. Activations are fp32, and a weight may also be fp16 or bf16: it is widened in the cache, a block at a time.
namespace burnish::cpu {

inline constexpr int64_t lanes = 8;

// Whether the kernels can take these activations, and these widths.
bool suits(const at::Tensor& activations, std::initializer_list<int64_t> widths);

// [rows, depth] * [depth, columns] + [columns]. Either matrix may be transposed, and `bias` undefined.
at::Tensor multiply(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias);

// Of 3 x 3 kernels with a stride and a padding of 1. Images are contiguous [batch, height, width, channels].
at::Tensor conv2d(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias);
at::Tensor convolveBack(const at::Tensor& gradient, const at::Tensor& weight);
at::Tensor kernelGradient(const at::Tensor& image, const at::Tensor& gradient);

// Each is [batch, length, heads, width of a head], and contiguous.
struct Heads {
    at::Tensor query;
    at::Tensor key;
    at::Tensor value;
};

struct Attended {
    at::Tensor mixed;
    at::Tensor logSums; // [batch, heads, queries]: of the weights before they are normalised.
};

Attended attention(const Heads& heads);
Heads attendBack(const Heads& heads, const Attended& attended, const at::Tensor& gradient);

// A group norm of contiguous [batch, pixels, channels], and SiLU after it if `activates`.
struct Norm {
    at::Tensor input;
    at::Tensor weight;
    at::Tensor bias;
    int64_t groups = 1;
    double epsilon = 0;
    bool activates = false;
};

struct Moments {
    at::Tensor means; // Each is [batch, channels], and the same throughout a group.
    at::Tensor inverseDeviations;
};

Moments momentsOf(const Norm& norm);
at::Tensor normalise(const Norm& norm, const Moments& moments);
// The gradients of the input, the weight and the bias.
std::vector<at::Tensor> normaliseBack(const Norm& norm, const Moments& moments, const at::Tensor& gradient);

// An RMS norm of each head of contiguous [batch, length, heads, width], whose neighbouring values are then turned.
struct RmsNormRope {
    at::Tensor input;
    at::Tensor weight;
    at::Tensor turns; // [2, length, width]: each pair's cosine twice, and its sine as -sin and sin.
    double epsilon = 0;
};

at::Tensor normAndTurn(const RmsNormRope& norm);
// The gradients of the input and the weight.
std::vector<at::Tensor> normAndTurnBack(const RmsNormRope& norm, const at::Tensor& gradient);

// Contiguous [..., 2 * width] -> [..., width]
at::Tensor geglu(const at::Tensor& input);
at::Tensor gegluBack(const at::Tensor& input, const at::Tensor& gradient);

// In one pass over memory, norms included.
at::Tensor stepAdamW(const AdamWLists& lists, const OptimizerSettings& settings, double learningRate);

} // namespace burnish::cpu
