#include "compute/rope.h"

#include "compute/cpu/kernels.h"
#include "compute/host_to_device.h"
#include "compute/meta_trace.h"
#include "compute/norms_and_activations.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

at::Tensor applyRope(const at::Tensor& heads, const at::Tensor& rotation, RopeLayout layout) {
    const int64_t pairDim = layout == RopeLayout::Interleaved ? 4 : 3;
    const Tensors pair =
        heads
            .unflatten(3, layout == RopeLayout::Interleaved ? std::vector<int64_t>{-1, 2} : std::vector<int64_t>{2, -1})
            .unbind(pairDim);
    const at::Tensor cosines = rotation[0];
    const at::Tensor sines = rotation[1];
    return at::stack({pair[0] * cosines - pair[1] * sines, pair[0] * sines + pair[1] * cosines}, pairDim).flatten(3);
}

at::Tensor cpuRmsNormRope(const at::Tensor& heads, const at::Tensor& weight, double epsilon,
                          const at::Tensor& rotation) {
    cpu::RmsNormRope norm{.weight = weight, .epsilon = epsilon};
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        norm.input = heads.contiguous();
        norm.cosSin = at::stack({at::stack({rotation[0], -rotation[1]}), rotation}, -1);
        output = cpu::rmsNormRopeForward(norm);
    }
    return withBackward(output, {heads, weight}, [norm](const at::Tensor& gradient) {
        const NoGradGuard noGrad;
        return cpu::rmsNormRopeBackward(norm, gradient.contiguous());
    });
}

} // namespace

at::Tensor ropeTable(const at::Tensor& positions, const std::vector<int64_t>& axisDims, double theta,
                     at::Device device) {
    Tensors byAxis;
    for (const int64_t width : axisDims) {
        const at::Tensor frequencies = at::pow(theta, at::arange(0, width, 2, at::kDouble) / -width);
        byAxis.push_back(positions.narrow(1, std::ssize(byAxis), 1) * frequencies);
    }
    const at::Tensor angles = at::cat(byAxis, 1).unsqueeze(1);
    return upload(at::stack({angles.cos(), angles.sin()}).to(at::kFloat), device);
}

at::Tensor rmsNormRope(const at::Tensor& heads, const at::Tensor& weight, double epsilon, const at::Tensor& rotation,
                       RopeLayout layout) {
    if (layout == RopeLayout::Interleaved && MetaTrace::isFused(heads))
        return MetaTrace::record(at::empty(heads.sizes(), at::kMeta), {{heads, weight}, {heads.contiguous()}});
    if (layout == RopeLayout::Interleaved && cpu::supports(heads, {heads.size(3)}))
        return cpuRmsNormRope(heads, weight, epsilon, rotation);
    return applyRope(rmsNorm(heads, weight, epsilon), rotation, layout).to(heads.scalar_type());
}

} // namespace burnish
