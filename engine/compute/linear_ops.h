#pragma once

#include <ATen/core/Tensor.h>
#include <functional>

// Linear layers and convolutions, in the precision of the thread's Autocast. They save no copy of a weight for the
// backward pass, and save their input only if the weight is trained.
namespace burnish {

struct Weight {
    at::Tensor tensor; // In fp32, fp16 or bf16. With `fetch`, it gives only the shape.
    // For a weight that is offloaded, quantised or computed. It is called for each pass.
    std::function<at::Tensor()> fetch;

    at::Tensor values() const { return fetch ? fetch() : tensor; }
};

// A bias is in fp32, or undefined.
at::Tensor linear(const at::Tensor& input, const Weight& weight, const at::Tensor& bias = {});
at::Tensor conv2d(const at::Tensor& input, const Weight& weight, const at::Tensor& bias, int64_t stride,
                  int64_t padding);

// [...] -> [..., width]: those rows of the weight, in fp32.
at::Tensor embedding(const at::Tensor& ids, const Weight& weight);

// [rows, depth] * [depth, columns] + [columns], in the type of `left` and without gradients.
at::Tensor matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias = {});

} // namespace burnish
