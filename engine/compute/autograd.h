#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <functional>

// For operators that give their own backward pass.
namespace burnish {

using Tensors = std::vector<at::Tensor>;

// From the gradient of an output to those of its inputs, in order. One that is not wanted may be undefined.
using Backward = std::function<Tensors(const at::Tensor& gradient)>;

// While it lives, autograd does not see what this thread computes.
using NoGradGuard = at::AutoDispatchBelowADInplaceOrView;

// False for one that is undefined.
bool wantsGradient(const at::Tensor& tensor);

// Tells autograd that an unrecorded `output` comes from `inputs`. Only what `backward` captures is kept, and only
// until it has run, which it does once.
at::Tensor withBackward(const at::Tensor& output, const Tensors& inputs, Backward backward);

} // namespace burnish
