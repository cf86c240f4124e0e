#include "compute/activations.h"

#include "compute/fused/launch.h"
#include "compute/meta_trace.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// `inputs` are the two halves, apart or as one tensor.
at::Tensor fusedGlu(const Tensors& inputs, size_t gateHalf, Formula forward, Formula backward) {
    const auto gateAndValue = [gateHalf](const Tensors& tensors) {
        const at::Tensor first = asRows(tensors.front().detach());
        const Tensors halves = tensors.size() == 1 ? first.chunk(2, 1) : Tensors{first, asRows(tensors[1].detach())};
        return Tensors{halves[gateHalf], halves[1 - gateHalf]};
    };
    const at::Tensor& input = inputs.front();
    const at::ScalarType type = input.scalar_type();
    const Tensors halves = gateAndValue(inputs);
    const int64_t rows = halves[0].size(0);
    const at::Tensor output = at::empty(input.narrow(-1, 0, halves[0].size(1)).sizes(), input.options());
    launch({forward, type, rows, halves, {asRows(output)}});
    return withBackward(
        output, inputs, [=, shape = input.sizes().vec(), count = inputs.size()](const at::Tensor& gradient) {
            Tensors results(count);
            std::ranges::generate(results, [&] { return at::empty(shape, gradient.options()); });
            launch({backward, type, rows, {halves[0], halves[1], asRows(gradient)}, gateAndValue(results)});
            return results;
        });
}

} // namespace

at::Tensor geglu(const at::Tensor& input) {
    if (usesFusedKernels(input))
        return fusedGlu({input}, 1, Formula::Geglu, Formula::GegluBackward);
    const Tensors halves = input.chunk(2, -1);
    return halves[0] * at::gelu(halves[1]);
}

at::Tensor swiglu(const at::Tensor& input) {
    if (usesFusedKernels(input))
        return fusedGlu({input}, 0, Formula::Swiglu, Formula::SwigluBackward);
    const Tensors halves = input.chunk(2, -1);
    return at::silu(halves[0]) * halves[1];
}

at::Tensor swiglu(const at::Tensor& gate, const at::Tensor& value) {
    if (usesFusedKernels(gate))
        return fusedGlu({gate, value}, 0, Formula::Swiglu, Formula::SwigluBackward);
    return at::silu(gate) * value;
}

at::Tensor traceableRelu(const at::Tensor& input) {
    if (!input.is_meta())
        return at::relu(input);
    const at::Tensor output = at::empty_like(input);
    return MetaTrace::record(output, {{input}, {output.detach()}});
}

at::Tensor clampToFp16(const at::Tensor& input) {
    constexpr double largest = 65504;
    if (input.scalar_type() != at::kHalf)
        return input;
    return input.is_meta() ? MetaTrace::record(at::empty_like(input), {{input}, {input}})
                           : input.clamp(-largest, largest);
}

at::Tensor upsampleNearest(const at::Tensor& image, at::IntArrayRef size) {
    const c10::impl::ExcludeDispatchKeyGuard noAutocast(c10::autocast_dispatch_keyset); // It would copy in fp32.
    return at::upsample_nearest2d(image, size);
}

} // namespace burnish
