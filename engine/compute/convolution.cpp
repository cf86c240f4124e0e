#include "compute/convolution.h"

#include "compute/cpu/kernels.h"
#include "compute/linear.h"
#include "compute/matmul.h"
#include "compute/meta_trace.h"
#include "compute/precision.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

constexpr at::MemoryFormat channelsLast = at::MemoryFormat::ChannelsLast;

struct Convolution {
    Weight weight;
    int64_t stride;
    int64_t padding;
    std::vector<int64_t> inputShape;
    std::array<bool, 3> needsGradient; // The input, the weight and the bias.
    bool usesWinograd;

    at::Tensor forward(const at::Tensor& image, const at::Tensor& bias) const {
        const at::Tensor kernel = weight.values(image.scalar_type());
        if (usesWinograd)
            return toChannelsFirst(cpu::conv2d(toChannelsLast(image), kernel.contiguous(), castLike(bias, image)));
        return at::conv2d(image, castLike(kernel, image), castLike(bias, image), stride, padding);
    }

    Tensors backward(const at::Tensor& gradient, const at::Tensor& image) const {
        const at::Tensor kernel = weight.values(gradient.scalar_type());
        if (!usesWinograd) {
            const auto [ofInput, ofWeight, ofBias] = at::convolution_backward(
                gradient, image.defined() ? image : at::empty(inputShape, gradient.options(), channelsLast),
                castLike(kernel, gradient), at::IntArrayRef(gradient.size(1)), {stride, stride}, {padding, padding},
                {1, 1}, false, {0, 0}, 1, needsGradient);
            return {ofInput, ofWeight, ofBias};
        }
        const at::Tensor pixels = toChannelsLast(gradient).contiguous();
        return {needsGradient[0] ? toChannelsFirst(cpu::conv2dBackwardInput(pixels, kernel.contiguous()))
                                 : at::Tensor(),
                needsGradient[1] ? cpu::conv2dBackwardWeight(toChannelsLast(image), pixels) : at::Tensor(),
                needsGradient[2] ? pixels.flatten(0, 2).sum(0) : at::Tensor()};
    }
};

// Only the CPU's kernels read a weight as it is stored. For the others each pass casts a copy.
at::Tensor traceConvolution(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias, int64_t stride,
                            int64_t padding) {
    const at::Tensor cast = input.detach().to(Autocast::typeOn(at::kMeta));
    const bool copiesWeight = !MetaTrace::takesCpuKernels(cast) && weight.scalar_type() != cast.scalar_type();
    const at::Tensor copy = at::empty({copiesWeight ? weight.numel() : 0}, cast.options());
    const auto side = [&](int64_t axis) { return (input.size(axis) + 2 * padding - weight.size(axis)) / stride + 1; };
    const at::Tensor output =
        at::empty({input.size(0), weight.size(0), side(2), side(3)}, cast.options(), channelsLast);
    Work work;
    (stride == 1 ? work.convolutions : work.matmuls) =
        2 * static_cast<double>(output.numel()) * static_cast<double>(weight[0].numel());
    return MetaTrace::record(output, {{input, weight, bias},
                                      {needsGradient(weight) ? cast : at::Tensor()},
                                      work,
                                      work,
                                      static_cast<int64_t>(copy.nbytes())});
}

} // namespace

at::Tensor conv2d(const at::Tensor& input, const Weight& weight, const at::Tensor& bias, int64_t stride,
                  int64_t padding) {
    const int64_t size = weight.tensor.size(2);
    const bool keepsSize = stride == 1 && size == 2 * padding + 1;
    if (keepsSize && size == 1)
        return toChannelsFirst(linear(toChannelsLast(input), weight, bias));
    if (input.is_meta())
        return traceConvolution(input, weight.tensor, bias, stride, padding);

    const at::ScalarType type = Autocast::typeOn(input.device());
    const Convolution convolution{weight,
                                  stride,
                                  padding,
                                  input.sizes().vec(),
                                  {needsGradient(input), needsGradient(weight.tensor), needsGradient(bias)},
                                  keepsSize && size == 3 && type == at::kFloat &&
                                      cpu::supports(input, {input.size(1), weight.tensor.size(0)})};
    at::Tensor image;
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        image = input.to(type).contiguous(channelsLast);
        output = convolution.forward(image, bias);
    }
    return withBackward(output, {input, weight.tensor, bias},
                        [=, saved = convolution.needsGradient[1] ? image : at::Tensor()](const at::Tensor& gradient) {
                            const NoGradGuard noGrad;
                            return convolution.backward(gradient, saved);
                        });
}

} // namespace burnish
