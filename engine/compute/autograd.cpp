#include "compute/autograd.h"

#include <torch/csrc/autograd/custom_function.h>

namespace burnish {
namespace {

struct BackwardState : torch::CustomClassHolder {
    Tensors outputs;
    std::function<Tensors(const Tensors&)> backward;
    std::vector<size_t> wanted; // Indices of the inputs that need a gradient.
};

struct CustomFunction : torch::autograd::Function<CustomFunction> {
    static Tensors forward(torch::autograd::AutogradContext* context, at::TensorList /*inputs*/,
                           const c10::intrusive_ptr<BackwardState>& state) {
        context->saved_data["rule"] = at::IValue::make_capsule(state);
        return std::exchange(state->outputs, {});
    }

    static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
        const auto state =
            c10::static_intrusive_pointer_cast<BackwardState>(context->saved_data.at("rule").toCapsule());
        const Tensors all = std::exchange(state->backward, {})(gradients);
        Tensors wanted;
        for (const size_t index : state->wanted)
            wanted.push_back(all.at(index));
        wanted.emplace_back(); // No gradient for `state`.
        return wanted;
    }
};

} // namespace

bool needsGradient(const at::Tensor& tensor) {
    return tensor.defined() && tensor.requires_grad() && at::GradMode::is_enabled();
}

at::Tensor withBackward(const at::Tensor& output, const Tensors& inputs, Backward backward) {
    const auto ofFirst = [backward = std::move(backward)](const Tensors& gradients) { return backward(gradients[0]); };
    return withBackward(Tensors{output}, inputs, ofFirst).front();
}

Tensors withBackward(Tensors outputs, const Tensors& inputs, std::function<Tensors(const Tensors&)> backward) {
    if (std::ranges::none_of(inputs, needsGradient))
        return outputs;
    const auto state = c10::make_intrusive<BackwardState>();
    state->outputs = std::move(outputs);
    state->backward = std::move(backward);
    Tensors inputsNeedingGrad;
    for (size_t index = 0; index < inputs.size(); ++index) {
        if (needsGradient(inputs[index])) {
            inputsNeedingGrad.push_back(inputs[index]);
            state->wanted.push_back(index);
        }
    }
    return CustomFunction::apply(at::TensorList(inputsNeedingGrad), state);
}

} // namespace burnish
