#include "compute/adamw_step.h"

#include "compute/cpu/kernels.h"

#include <ATen/ATen.h>

namespace burnish {

at::Tensor stepAdamW(const AdamWLists& lists, const OptimizerSettings& settings, double learningRate) {
    // Both kernels index raw memory, and would be silently wrong if the layouts differed.
    for (const Tensors* tensors : {&lists.weights, &lists.gradients, &lists.means, &lists.squares})
        for (const at::Tensor& tensor : *tensors)
            TORCH_INTERNAL_ASSERT(tensor.is_contiguous());
    if (cpu::supports(lists.weights.front(), {}))
        return cpu::stepAdamW(lists, settings, learningRate);

    const auto squaredNorm = [](const Tensors& list) {
        return at::stack(at::_foreach_norm(list)).to(at::kDouble).square().sum();
    };
    const Tensors changes = at::_foreach_neg(lists.weights);
    const at::Tensor weightSquaredNorm = squaredNorm(changes);
    at::_fused_adamw_(lists.weights, lists.gradients, lists.means, lists.squares, {}, lists.steps, learningRate,
                      settings.beta1, settings.beta2, settings.weightDecay, settings.epsilon, /*amsgrad=*/false,
                      /*maximize=*/false);
    at::_foreach_add_(changes, lists.weights);
    return at::stack({squaredNorm(changes), weightSquaredNorm});
}

} // namespace burnish
