#include "compute/gradient_checkpointing.h"

#include "compute/precision.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

using Block = std::function<at::Tensor(const Tensors&)>;

thread_local bool recomputes = false; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// Autograd goes back only towards a leaf, and a block's trained tensors are not among its inputs.
at::Tensor anyLeaf() {
    return at::empty({0}).set_requires_grad(true);
}

// Runs the block again and takes its gradient back. That of a leaf would be laid out anew, and so be summed in another
// order later on, so each input's is caught as it comes.
Tensors runAgain(const Block& block, Tensors inputs, Precision precision, const at::Tensor& gradient) {
    const at::AutoGradMode recording(true);
    Tensors gradients(inputs.size() + 1);
    for (size_t index = 0; index < inputs.size(); ++index) {
        const auto catchGradient = [&caught = gradients[index]](const at::Tensor& each) {
            caught = each;
            return Tensors(1);
        };
        if (wantsGradient(inputs[index]))
            inputs[index] = withBackward(inputs[index].detach(), {anyLeaf()}, catchGradient);
    }
    const auto forward = [&] {
        const Autocast autocast(gradient.device(), precision);
        return block(inputs);
    };
    forward().backward(gradient);
    return gradients;
}

} // namespace

GradientCheckpointing::GradientCheckpointing(bool isOn) {
    recomputes = isOn;
}

GradientCheckpointing::~GradientCheckpointing() {
    recomputes = false;
}

at::Tensor GradientCheckpointing::run(const Block& block, Tensors inputs) {
    if (!recomputes) {
        // A block's shares of an input's gradient are then summed before any other's, as they are when it is run again.
        for (at::Tensor& input : inputs)
            if (wantsGradient(input))
                input = input.alias();
        return block(inputs);
    }

    // Only running it shows whether anything inside is trained.
    at::Tensor output = block(inputs);
    if (!output.requires_grad())
        return output;
    Tensors causes = inputs;
    causes.push_back(anyLeaf());
    return withBackward(output.detach(), causes,
                        std::bind_front(runAgain, block, inputs, Autocast::precisionOn(output.device())));
}

} // namespace burnish
