#include "compute/autograd.h"

#include <torch/csrc/autograd/custom_function.h>

namespace burnish {
namespace {

struct Rule : torch::CustomClassHolder {
    at::Tensor output;
    Backward backward;
    std::vector<size_t> wanted; // Among the inputs.
};

struct ByRule : torch::autograd::Function<ByRule> {
    static at::Tensor forward(torch::autograd::AutogradContext* context, at::TensorList /*inputs*/,
                              const c10::intrusive_ptr<Rule>& rule) {
        context->saved_data["rule"] = at::IValue::make_capsule(rule);
        return std::exchange(rule->output, {});
    }

    static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
        const auto rule = c10::static_intrusive_pointer_cast<Rule>(context->saved_data.at("rule").toCapsule());
        const Tensors all = std::exchange(rule->backward, {})(gradients.front());
        Tensors wanted;
        for (const size_t index : rule->wanted)
            wanted.push_back(all.at(index));
        wanted.emplace_back(); // For the rule.
        return wanted;
    }
};

} // namespace

bool wantsGradient(const at::Tensor& tensor) {
    return tensor.defined() && tensor.requires_grad() && at::GradMode::is_enabled();
}

at::Tensor withBackward(const at::Tensor& output, const Tensors& inputs, Backward backward) {
    if (std::ranges::none_of(inputs, wantsGradient))
        return output;
    const auto rule = c10::make_intrusive<Rule>();
    rule->output = output;
    rule->backward = std::move(backward);
    Tensors wanting;
    for (size_t index = 0; index < inputs.size(); ++index) {
        if (wantsGradient(inputs[index])) {
            wanting.push_back(inputs[index]);
            rule->wanted.push_back(index);
        }
    }
    return ByRule::apply(at::TensorList(wanting), rule);
}

} // namespace burnish
