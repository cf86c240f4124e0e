#include "compute/linear_ops.h"

#include "compute/cpu/kernels.h"
#include "compute/meta_trace.h"
#include "compute/precision.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

at::Tensor like(const at::Tensor& tensor, const at::Tensor& model) {
    return tensor.defined() ? tensor.to(model.scalar_type()) : tensor;
}

// What the backward pass needs to know of the forward one.
struct Call {
    Call(const at::Tensor& given, Weight weightGiven, const at::Tensor& biasGiven)
        : weight(std::move(weightGiven)),
          wants{wantsGradient(given), wantsGradient(weight.tensor), wantsGradient(biasGiven)},
          shape(given.sizes().vec()) {}

    bool wantsInput() const { return wants[0]; }
    bool wantsWeight() const { return wants[1]; }
    bool wantsBias() const { return wants[2]; }

    Weight weight;
    std::array<bool, 3> wants;
    std::vector<int64_t> shape; // Of the input.
};

// Only the fused kernels read a weight as it is stored. For the others each pass casts a copy.
at::Tensor rehearseProduct(at::IntArrayRef shape, at::MemoryFormat format, const at::Tensor& input,
                           const at::Tensor& weight, const at::Tensor& bias, double Work::* kind) {
    const at::Tensor cast = input.detach().to(Autocast::typeOn(at::kMeta));
    const bool copiesWeight = !MetaTrace::isFused(cast) && weight.scalar_type() != cast.scalar_type();
    const at::Tensor copy = at::empty({copiesWeight ? weight.numel() : 0}, cast.options());
    const at::Tensor output = at::empty(shape, cast.options(), format);
    Work work;
    work.*kind = 2 * static_cast<double>(output.numel()) * static_cast<double>(weight.numel()) /
                 static_cast<double>(weight.size(0));
    return MetaTrace::play(output, {{input, weight, bias},
                                    {wantsGradient(weight) ? cast : at::Tensor()},
                                    work,
                                    work,
                                    static_cast<int64_t>(copy.nbytes())});
}

at::Tensor byPixel(const at::Tensor& image) {
    return image.permute({0, 2, 3, 1}).contiguous();
}

at::Tensor byChannel(const at::Tensor& image) {
    return image.permute({0, 3, 1, 2});
}

// For a weight that is a matrix, or a convolution's with a kernel of 1.
at::Tensor projectForward(const at::Tensor& input, const Call& call, const at::Tensor& bias) {
    std::vector<int64_t> shape = input.sizes().vec();
    shape.back() = call.weight.tensor.size(0);
    return burnish::matmul(input.reshape({-1, input.size(-1)}), call.weight.values().flatten(1).t(), bias).view(shape);
}

Tensors projectBack(const at::Tensor& gradient, const at::Tensor& input, const Call& call) {
    const at::Tensor rows = gradient.reshape({-1, gradient.size(-1)});
    Tensors gradients(3);
    if (call.wantsInput()) {
        std::vector<int64_t> shape = gradient.sizes().vec();
        shape.back() = call.weight.tensor.size(1);
        gradients[0] = burnish::matmul(rows, call.weight.values().flatten(1)).view(shape);
    }
    if (call.wantsWeight())
        gradients[1] = burnish::matmul(rows.t(), input.reshape({-1, input.size(-1)})).view(call.weight.tensor.sizes());
    if (call.wantsBias())
        gradients[2] = rows.sum(0);
    return gradients;
}

Tensors winogradBack(const at::Tensor& gradient, const at::Tensor& image, const Call& call) {
    return {call.wantsInput() ? cpu::convolveBack(gradient, call.weight.values()) : at::Tensor(),
            call.wantsWeight() ? cpu::kernelGradient(image, gradient) : at::Tensor(),
            call.wantsBias() ? gradient.flatten(0, 2).sum(0) : at::Tensor()};
}

at::Tensor convolveByPixel(const at::Tensor& input, const Call& call, const at::Tensor& bias) {
    const bool isPointwise = call.weight.tensor.size(2) == 1;
    at::Tensor image;
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        image = byPixel(input);
        output =
            byChannel(isPointwise ? projectForward(image, call, bias) : cpu::conv2d(image, call.weight.values(), bias));
    }
    return withBackward(output, {input, call.weight.tensor, bias},
                        [=, kept = call.wantsWeight() ? image : at::Tensor()](const at::Tensor& gradient) {
                            const NoGradGuard noGrad;
                            Tensors gradients =
                                (isPointwise ? projectBack : winogradBack)(byPixel(gradient), kept, call);
                            if (call.wantsInput())
                                gradients[0] = byChannel(gradients[0]);
                            return gradients;
                        });
}

at::Tensor convolvePlainly(const at::Tensor& input, const Call& call, const at::Tensor& bias, int64_t stride,
                           int64_t padding) {
    at::Tensor image;
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        image = input.to(Autocast::typeOn(input.device()));
        output = at::conv2d(image, like(call.weight.values(), image), like(bias, image), stride, padding);
    }
    const auto backward = [=, format = image.suggest_memory_format(),
                           kept = call.wantsWeight() ? image : at::Tensor()](const at::Tensor& gradient) {
        const auto [toInput, toWeight, toBias] = at::convolution_backward(
            gradient, kept.defined() ? kept : at::empty(call.shape, gradient.options(), format),
            like(call.weight.values(), gradient), at::IntArrayRef(gradient.size(1)), {stride, stride},
            {padding, padding}, {1, 1}, false, {0, 0}, 1, call.wants);
        return Tensors{toInput, toWeight, toBias};
    };
    return withBackward(output, {input, call.weight.tensor, bias}, backward);
}

} // namespace

at::Tensor matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
    if (cpu::suits(left, {right.size(1)}))
        return cpu::multiply(left, right, bias);
    return bias.defined() ? at::addmm(like(bias, left), left, like(right, left)) : at::mm(left, like(right, left));
}

at::Tensor linear(const at::Tensor& input, const Weight& weight, const at::Tensor& bias) {
    if (input.is_meta()) {
        std::vector<int64_t> shape = input.sizes().vec();
        shape.back() = weight.tensor.size(0);
        return rehearseProduct(shape, at::MemoryFormat::Contiguous, input, weight.tensor, bias, &Work::products);
    }
    const Call call(input, weight, bias);
    at::Tensor cast;
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        cast = input.to(Autocast::typeOn(input.device()));
        output = projectForward(cast, call, bias);
    }
    return withBackward(output, {input, weight.tensor, bias},
                        [call, kept = call.wantsWeight() ? cast : at::Tensor()](const at::Tensor& gradient) {
                            const NoGradGuard noGrad;
                            return projectBack(gradient, kept, call);
                        });
}

at::Tensor embedding(const at::Tensor& ids, const Weight& weight) {
    if (!ids.is_meta())
        return at::embedding(weight.values(), ids).to(at::kFloat);
    std::vector<int64_t> shape = ids.sizes().vec();
    shape.push_back(weight.tensor.size(1));
    return MetaTrace::play(at::empty(shape, at::kMeta), {{weight.tensor}});
}

at::Tensor conv2d(const at::Tensor& input, const Weight& weight, const at::Tensor& bias, int64_t stride,
                  int64_t padding) {
    const int64_t out = weight.tensor.size(0);
    const int64_t size = weight.tensor.size(2);
    const bool keepsSize = stride == 1 && size == 2 * padding + 1;
    if (input.is_meta()) {
        const auto side = [&](int64_t dimension) { return (input.size(dimension) + 2 * padding - size) / stride + 1; };
        const bool isByPixel = MetaTrace::isFused(input) && Autocast::typeOn(at::kMeta) == at::kFloat;
        return rehearseProduct({input.size(0), out, side(2), side(3)},
                               isByPixel ? at::MemoryFormat::ChannelsLast : input.suggest_memory_format(), input,
                               weight.tensor, bias, keepsSize && size == 3 ? &Work::convolutions : &Work::products);
    }
    const Call call(input, weight, bias);
    if (keepsSize && size <= 3 && cpu::suits(input, {input.size(1), out}) && Autocast::typeOn(at::kCPU) == at::kFloat)
        return convolveByPixel(input, call, bias);
    return convolvePlainly(input, call, bias, stride, padding);
}

} // namespace burnish
