#include "compute/adamw_step.h"

#include "compute/cpu/kernels.h"

#include <ATen/ATen.h>

namespace burnish {

at::Tensor stepAdamW(const AdamWTensors& tensors, const OptimizerSettings& settings, double learningRate,
                     const at::Tensor& isSkipped) {
    const auto& [weights, gradients, means, squares, step] = tensors;
    // Both kernels index raw memory, and would be silently wrong if the layouts differed.
    for (const at::Tensor& tensor : {weights, gradients, means, squares})
        TORCH_INTERNAL_ASSERT(tensor.is_contiguous());
    if (!isSkipped.defined() && cpu::supports(weights, {}))
        return cpu::stepAdamW(tensors, settings, learningRate);

    const at::Tensor before = weights.clone();
    at::_fused_adamw_(weights, gradients, means, squares, {}, step, learningRate, settings.beta1, settings.beta2,
                      settings.weightDecay, settings.epsilon, /*amsgrad=*/false, /*maximize=*/false, {},
                      isSkipped.defined() ? std::optional(isSkipped) : std::nullopt);
    return squaredNorms(before, weights);
}

at::Tensor squaredNorms(const at::Tensor& before, const at::Tensor& after) {
    const at::Tensor flat = before.view(-1);
    const at::Tensor ofWeights = flat.dot(flat);
    before.sub_(after);
    return at::stack({flat.dot(flat), ofWeights});
}

} // namespace burnish
