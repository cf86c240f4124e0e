#pragma once

#include "compute/autograd.h"
#include "compute/weight.h"

#include <span>

// Linear layers, in the precision of the thread's Autocast. They save no copy of a weight for the backward pass, and
// save their input only if a weight or a LoRA is trained.
namespace burnish {

// A LoRA's two matrices in the precision of the passes, and where their gradients are added up in that precision.
struct StagedLora {
    at::Tensor down;
    at::Tensor up;
    at::Tensor downGradient;
    at::Tensor upGradient;
    std::function<void()> onGradient; // After both have been added to.
};

struct LoraBranch {
    at::Tensor down; // [rank, in]
    at::Tensor up;   // [out, rank]
    double scale = 1;
    at::Tensor mask;                    // For dropout: [rows, rank], or undefined.
    const StagedLora* staged = nullptr; // With it, `down` and `up` are not read, and get no gradient of their own.
};

// A weight is a matrix, or a convolution's with a kernel of 1, and so are a LoRA's.
struct LinearLayer {
    Weight weight;
    at::Tensor bias; // May be undefined.
    std::optional<LoraBranch> lora;
    std::vector<LoraBranch> frozenLoras; // They get no gradient, and nothing is saved for them.
};

// Layers that share an input, such as attention's q, k and v, as one autograd node. The input is cast once, the LoRAs'
// `down` are one product, and the input's gradient is summed inside the products.
Tensors linear(const at::Tensor& input, std::vector<LinearLayer> layers);
at::Tensor linear(const at::Tensor& input, const Weight& weight, const at::Tensor& bias = {});

// [...] -> [..., width]: those rows of the weight, in fp32.
at::Tensor embedding(const at::Tensor& ids, const Weight& weight);

} // namespace burnish
