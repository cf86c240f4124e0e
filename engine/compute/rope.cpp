#include "compute/rope.h"

#include "compute/fused/launch.h"
#include "compute/norms.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

at::Tensor fusedRmsNormRope(const at::Tensor& heads, const at::Tensor& weight, float epsilon,
                            const at::Tensor& rotation, RopeLayout layout) {
    const int isInterleaved = layout == RopeLayout::Interleaved ? 1 : 0;
    const at::ScalarType type = heads.scalar_type();
    const int64_t rows = heads.numel() / heads.size(3);
    const auto tokenRows = [](const at::Tensor& tensor) { return asRows(tensor.flatten(2)); };
    const Tensors rope{tokenRows(heads.detach()), weight, asRows(rotation[0]), asRows(rotation[1])};
    const at::Tensor output = at::empty(heads.sizes(), heads.options());
    launch({Formula::RmsNormRope, type, rows, rope, {tokenRows(output)}, {epsilon, isInterleaved}});
    return withBackward(output, {heads}, [=](const at::Tensor& gradient) {
        const at::Tensor result = at::empty(gradient.sizes(), gradient.options());
        launch({Formula::RmsNormRopeBackward,
                type,
                rows,
                {rope[0], rope[1], rope[2], rope[3], tokenRows(gradient)},
                {tokenRows(result)},
                {epsilon, isInterleaved}});
        return Tensors{result};
    });
}

} // namespace

at::Tensor ropeTable(const at::Tensor& positions, const std::vector<int64_t>& axisDims, double theta) {
    if (positions.is_meta())
        return at::empty({2, positions.size(0), 1, c10::sum_integers(axisDims) / 2}, at::kMeta);
    Tensors byAxis;
    for (const int64_t width : axisDims) {
        const at::Tensor exponents = at::arange(0, width, 2, positions.options().dtype(at::kDouble));
        byAxis.push_back(positions.narrow(1, std::ssize(byAxis), 1) *
                         at::exp(exponents * (-std::log(theta) / static_cast<double>(width))));
    }
    const at::Tensor angles = at::cat(byAxis, 1).unsqueeze(1);
    return at::stack({angles.cos(), angles.sin()}).to(at::kFloat);
}

at::Tensor applyRope(const at::Tensor& heads, const at::Tensor& rotation, RopeLayout layout) {
    const int64_t pairDim = layout == RopeLayout::Interleaved ? 4 : 3;
    const Tensors pair =
        heads
            .unflatten(3, layout == RopeLayout::Interleaved ? std::vector<int64_t>{-1, 2} : std::vector<int64_t>{2, -1})
            .unbind(pairDim);
    const at::Tensor cosines = rotation[0];
    const at::Tensor sines = rotation[1];
    return at::stack({pair[0] * cosines - pair[1] * sines, pair[0] * sines + pair[1] * cosines}, pairDim)
        .flatten(3)
        .to(heads.scalar_type());
}

at::Tensor rmsNormRope(const at::Tensor& heads, const at::Tensor& weight, double epsilon, const at::Tensor& rotation,
                       RopeLayout layout) {
    if (usesFusedKernels(heads) && !needsGradient(weight))
        return fusedRmsNormRope(heads, weight, static_cast<float>(epsilon), rotation, layout);
    return applyRope(rmsNorm(heads, weight, epsilon), rotation, layout).to(heads.scalar_type());
}

} // namespace burnish
