#include "compute/recomputation.h"

#include "compute/precision.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

thread_local bool recomputes = false; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

Tensors asLeaves(Tensors tensors) {
    for (at::Tensor& tensor : tensors)
        if (tensor.defined())
            tensor = tensor.detach().set_requires_grad(tensor.requires_grad());
    return tensors;
}

} // namespace

Recomputation::Recomputation(bool isOn) {
    recomputes = isOn;
}

Recomputation::~Recomputation() {
    recomputes = false;
}

at::Tensor Recomputation::run(const std::function<at::Tensor(const Tensors&)>& block, Tensors inputs) {
    if (!recomputes) {
        // A block's shares of an input's gradient are then summed before any other's, as they are when it is run again.
        for (at::Tensor& input : inputs)
            if (wantsGradient(input))
                input = input.alias();
        return block(inputs);
    }

    // Only running it shows whether anything inside is trained.
    at::Tensor output = block(asLeaves(inputs));
    if (!output.requires_grad())
        return output;
    Tensors causes = inputs;
    causes.push_back(at::empty({0}).set_requires_grad(true)); // Stands for whatever that is.
    const at::Device device = output.device();
    return withBackward(output.detach(), causes,
                        [=, precision = Autocast::precisionOn(device)](const at::Tensor& gradient) {
                            const Tensors leaves = asLeaves(inputs);
                            const auto runAgain = [&] {
                                const at::AutoGradMode recording(true);
                                const Autocast autocast(device, precision);
                                return block(leaves);
                            };
                            runAgain().backward(gradient);
                            Tensors gradients;
                            for (const at::Tensor& leaf : leaves)
                                gradients.push_back(leaf.defined() ? leaf.grad() : leaf);
                            gradients.emplace_back();
                            return gradients;
                        });
}

} // namespace burnish
