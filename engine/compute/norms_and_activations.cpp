#include "compute/norms_and_activations.h"

#include "compute/cpu/kernels.h"
#include "compute/meta_trace.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// A GPU's autocast takes norms to fp32.
at::Tensor traceNorm(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
    const at::Tensor cast = MetaTrace::isOnCpu() ? input : input.to(at::kFloat);
    return MetaTrace::record(at::empty_like(cast), {{cast, weight, bias}, {cast}});
}

at::Tensor pixelRows(const at::Tensor& image) {
    return image.permute({0, 2, 3, 1}).contiguous().flatten(1, 2);
}

at::Tensor imageFromRows(const at::Tensor& pixels, at::IntArrayRef shape) {
    return pixels.unflatten(1, shape.slice(2)).permute({0, 3, 1, 2});
}

} // namespace

at::Tensor groupNorm(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias, GroupNormConfig config,
                     Activation activation) {
    const bool appliesSilu = activation == Activation::Silu;
    if (MetaTrace::isFused(image))
        return traceNorm(image, weight, bias);
    if (!cpu::supports(image, {image.size(1)})) {
        const at::Tensor normed = image.is_meta() ? traceNorm(image, weight, bias)
                                                  : at::group_norm(image, config.groups, weight, bias, config.epsilon);
        return appliesSilu ? at::silu(normed) : normed;
    }
    cpu::GroupNormArgs norm{{}, weight, bias, config.groups, config.epsilon, appliesSilu};
    cpu::GroupNormStats stats;
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        norm.input = pixelRows(image);
        stats = cpu::groupNormStats(norm);
        output = imageFromRows(cpu::groupNormForward(norm, stats), image.sizes());
    }
    return withBackward(output, {image, weight, bias}, [norm, stats](const at::Tensor& gradient) {
        const NoGradGuard noGrad;
        Tensors gradients = cpu::groupNormBackward(norm, stats, pixelRows(gradient));
        gradients[0] = imageFromRows(gradients[0], gradient.sizes());
        return gradients;
    });
}

at::Tensor layerNorm(const at::Tensor& tokens, const at::Tensor& weight, const at::Tensor& bias, double epsilon) {
    return tokens.is_meta() ? traceNorm(tokens, weight, bias)
                            : at::layer_norm(tokens, tokens.size(-1), weight, bias, epsilon);
}

at::Tensor rmsNorm(const at::Tensor& tokens, const at::Tensor& weight, double epsilon) {
    const at::Tensor inFp32 = tokens.to(at::kFloat);
    return inFp32 * (inFp32.square().mean(-1, true) + epsilon).rsqrt() * weight;
}

at::Tensor traceableRelu(const at::Tensor& input) {
    if (!input.is_meta())
        return at::relu(input);
    const at::Tensor output = at::empty_like(input);
    return MetaTrace::record(output, {{input}, {output.detach()}});
}

at::Tensor clampToFp16(const at::Tensor& input) {
    constexpr double largest = 65504;
    return input.is_meta() ? MetaTrace::record(at::empty_like(input), {{input}, {input}})
                           : input.clamp(-largest, largest);
}

at::Tensor upsampleNearest(const at::Tensor& image, at::IntArrayRef size) {
    const c10::impl::ExcludeDispatchKeyGuard noAutocast(c10::autocast_dispatch_keyset); // It would copy in fp32.
    return at::upsample_nearest2d(image, size);
}

at::Tensor geglu(const at::Tensor& input) {
    const int64_t width = input.size(-1) / 2;
    if (MetaTrace::isFused(input))
        return MetaTrace::record(at::empty(input.narrow(-1, 0, width).sizes(), at::kMeta), {{input}, {input}});
    if (!cpu::supports(input, {width})) {
        const Tensors halves = input.chunk(2, -1);
        return halves[0] * at::gelu(halves[1]);
    }
    const at::Tensor kept = input.contiguous();
    return withBackward(cpu::geglu(kept), {kept}, [kept](const at::Tensor& gradient) {
        return Tensors{cpu::gegluBackward(kept, gradient.contiguous())};
    });
}

} // namespace burnish
