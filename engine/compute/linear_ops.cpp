#include "compute/linear_ops.h"

#include "compute/cpu/kernels.h"
#include "compute/meta_trace.h"
#include "compute/precision.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

at::Tensor castLike(const at::Tensor& tensor, const at::Tensor& like) {
    return tensor.defined() ? tensor.to(like.scalar_type()) : tensor;
}

struct SavedForBackward {
    SavedForBackward(const at::Tensor& given, Weight weightGiven, const at::Tensor& biasGiven)
        : weight(std::move(weightGiven)),
          needsGrad{needsGradient(given), needsGradient(weight.tensor), needsGradient(biasGiven)},
          shape(given.sizes().vec()) {}

    bool needsInputGrad() const { return needsGrad[0]; }
    bool needsWeightGrad() const { return needsGrad[1]; }
    bool needsBiasGrad() const { return needsGrad[2]; }

    Weight weight;
    std::array<bool, 3> needsGrad;
    std::vector<int64_t> shape; // Of the input.
};

// Only the fused kernels read a weight as it is stored. For the others each pass casts a copy.
at::Tensor traceMatmul(at::IntArrayRef shape, at::MemoryFormat format, const at::Tensor& input,
                       const at::Tensor& weight, const at::Tensor& bias, double Work::* kind) {
    const at::Tensor cast = input.detach().to(Autocast::typeOn(at::kMeta));
    const bool copiesWeight = !MetaTrace::isFused(cast) && weight.scalar_type() != cast.scalar_type();
    const at::Tensor copy = at::empty({copiesWeight ? weight.numel() : 0}, cast.options());
    const at::Tensor output = at::empty(shape, cast.options(), format);
    Work work;
    work.*kind = 2 * static_cast<double>(output.numel()) * static_cast<double>(weight.numel()) /
                 static_cast<double>(weight.size(0));
    return MetaTrace::record(output, {{input, weight, bias},
                                      {needsGradient(weight) ? cast : at::Tensor()},
                                      work,
                                      work,
                                      static_cast<int64_t>(copy.nbytes())});
}

at::Tensor toChannelsLast(const at::Tensor& image) {
    return image.permute({0, 2, 3, 1}).contiguous();
}

at::Tensor toChannelsFirst(const at::Tensor& image) {
    return image.permute({0, 3, 1, 2});
}

// For a weight that is a matrix, or a convolution's with a kernel of 1.
at::Tensor linearForward(const at::Tensor& input, const SavedForBackward& saved, const at::Tensor& bias) {
    std::vector<int64_t> shape = input.sizes().vec();
    shape.back() = saved.weight.tensor.size(0);
    return burnish::matmul(input.reshape({-1, input.size(-1)}), saved.weight.values().flatten(1).t(), bias).view(shape);
}

Tensors linearBackward(const at::Tensor& gradient, const at::Tensor& input, const SavedForBackward& saved) {
    const at::Tensor rows = gradient.reshape({-1, gradient.size(-1)});
    Tensors gradients(3);
    if (saved.needsInputGrad()) {
        std::vector<int64_t> shape = gradient.sizes().vec();
        shape.back() = saved.weight.tensor.size(1);
        gradients[0] = burnish::matmul(rows, saved.weight.values().flatten(1)).view(shape);
    }
    if (saved.needsWeightGrad())
        gradients[1] = burnish::matmul(rows.t(), input.reshape({-1, input.size(-1)})).view(saved.weight.tensor.sizes());
    if (saved.needsBiasGrad())
        gradients[2] = rows.sum(0);
    return gradients;
}

Tensors winogradBackward(const at::Tensor& gradient, const at::Tensor& image, const SavedForBackward& saved) {
    return {saved.needsInputGrad() ? cpu::conv2dBackwardInput(gradient, saved.weight.values()) : at::Tensor(),
            saved.needsWeightGrad() ? cpu::conv2dBackwardWeight(image, gradient) : at::Tensor(),
            saved.needsBiasGrad() ? gradient.flatten(0, 2).sum(0) : at::Tensor()};
}

at::Tensor cpuConv2d(const at::Tensor& input, const SavedForBackward& saved, const at::Tensor& bias) {
    const bool isPointwise = saved.weight.tensor.size(2) == 1;
    at::Tensor image;
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        image = toChannelsLast(input);
        output = toChannelsFirst(isPointwise ? linearForward(image, saved, bias)
                                             : cpu::conv2d(image, saved.weight.values(), bias));
    }
    return withBackward(output, {input, saved.weight.tensor, bias},
                        [=, savedInput = saved.needsWeightGrad() ? image : at::Tensor()](const at::Tensor& gradient) {
                            const NoGradGuard noGrad;
                            Tensors gradients = (isPointwise ? linearBackward : winogradBackward)(
                                toChannelsLast(gradient), savedInput, saved);
                            if (saved.needsInputGrad())
                                gradients[0] = toChannelsFirst(gradients[0]);
                            return gradients;
                        });
}

at::Tensor atenConv2d(const at::Tensor& input, const SavedForBackward& saved, const at::Tensor& bias, int64_t stride,
                      int64_t padding) {
    at::Tensor image;
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        image = input.to(Autocast::typeOn(input.device()));
        output = at::conv2d(image, castLike(saved.weight.values(), image), castLike(bias, image), stride, padding);
    }
    const auto backward = [=, format = image.suggest_memory_format(),
                           savedInput = saved.needsWeightGrad() ? image : at::Tensor()](const at::Tensor& gradient) {
        const auto [gradInput, gradWeight, gradBias] = at::convolution_backward(
            gradient, savedInput.defined() ? savedInput : at::empty(saved.shape, gradient.options(), format),
            castLike(saved.weight.values(), gradient), at::IntArrayRef(gradient.size(1)), {stride, stride},
            {padding, padding}, {1, 1}, false, {0, 0}, 1, saved.needsGrad);
        return Tensors{gradInput, gradWeight, gradBias};
    };
    return withBackward(output, {input, saved.weight.tensor, bias}, backward);
}

} // namespace

at::Tensor matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
    if (cpu::supports(left, {right.size(1)}))
        return cpu::matmul(left, right, bias);
    return bias.defined() ? at::addmm(castLike(bias, left), left, castLike(right, left))
                          : at::mm(left, castLike(right, left));
}

at::Tensor linear(const at::Tensor& input, const Weight& weight, const at::Tensor& bias) {
    if (input.is_meta()) {
        std::vector<int64_t> shape = input.sizes().vec();
        shape.back() = weight.tensor.size(0);
        return traceMatmul(shape, at::MemoryFormat::Contiguous, input, weight.tensor, bias, &Work::matmuls);
    }
    const SavedForBackward saved(input, weight, bias);
    at::Tensor cast;
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        cast = input.to(Autocast::typeOn(input.device()));
        output = linearForward(cast, saved, bias);
    }
    return withBackward(
        output, {input, weight.tensor, bias},
        [saved, savedInput = saved.needsWeightGrad() ? cast : at::Tensor()](const at::Tensor& gradient) {
            const NoGradGuard noGrad;
            return linearBackward(gradient, savedInput, saved);
        });
}

at::Tensor embedding(const at::Tensor& ids, const Weight& weight) {
    if (!ids.is_meta())
        return at::embedding(weight.values(), ids).to(at::kFloat);
    std::vector<int64_t> shape = ids.sizes().vec();
    shape.push_back(weight.tensor.size(1));
    return MetaTrace::record(at::empty(shape, at::kMeta), {{weight.tensor}});
}

at::Tensor conv2d(const at::Tensor& input, const Weight& weight, const at::Tensor& bias, int64_t stride,
                  int64_t padding) {
    const int64_t out = weight.tensor.size(0);
    const int64_t size = weight.tensor.size(2);
    const bool isSamePadding = stride == 1 && size == 2 * padding + 1;
    if (input.is_meta()) {
        const auto side = [&](int64_t dimension) { return (input.size(dimension) + 2 * padding - size) / stride + 1; };
        const bool isChannelsLast = MetaTrace::isFused(input) && Autocast::typeOn(at::kMeta) == at::kFloat;
        return traceMatmul({input.size(0), out, side(2), side(3)},
                           isChannelsLast ? at::MemoryFormat::ChannelsLast : input.suggest_memory_format(), input,
                           weight.tensor, bias, isSamePadding && size == 3 ? &Work::convolutions : &Work::matmuls);
    }
    const SavedForBackward saved(input, weight, bias);
    if (isSamePadding && size <= 3 && cpu::supports(input, {input.size(1), out}) &&
        Autocast::typeOn(at::kCPU) == at::kFloat)
        return cpuConv2d(input, saved, bias);
    return atenConv2d(input, saved, bias, stride, padding);
}

} // namespace burnish
