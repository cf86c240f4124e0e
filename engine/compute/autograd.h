#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <functional>

// Helpers for operators with a custom backward pass, like torch.autograd.Function.
namespace burnish {

using Tensors = std::vector<at::Tensor>;

// grad_output -> the gradient of each input, in order. One that is not needed may be undefined.
using Backward = std::function<Tensors(const at::Tensor& gradient)>;

// Like torch.no_grad: bypasses autograd on this thread.
using NoGradGuard = at::AutoDispatchBelowADInplaceOrView;

// False for an undefined tensor.
bool needsGradient(const at::Tensor& tensor);

// Attaches `backward` to an `output` that was computed from `inputs` under a NoGradGuard. Only what `backward` captures
// is saved, and it is freed after its one call.
at::Tensor withBackward(const at::Tensor& output, const Tensors& inputs, Backward backward);
// The same for several outputs, whose gradients `backward` gets together.
Tensors withBackward(Tensors outputs, const Tensors& inputs, std::function<Tensors(const Tensors&)> backward);

} // namespace burnish
