#include "models/layer_handle.h"

#include "compute/random.h"

#include <ATen/ATen.h>
#include <cassert>

namespace burnish {

at::Tensor LoraAdapter::effect() const {
    Shape shape = down.sizes().vec();
    shape[0] = up.size(0);
    return up.flatten(1).mm(down.flatten(1)).mul_(scale()).view(shape);
}

// The singular values of up * down come from a matrix of rank * rank, once both are factored into Q * R.
double LoraAdapter::imitate(const LoraAdapter& other) const {
    const double gain = other.scale() / scale();
    if (other.rank() <= rank()) {
        down.narrow(0, 0, other.rank()).copy_(other.down);
        up.zero_().narrow(1, 0, other.rank()).copy_(other.up * gain);
        return 1;
    }
    const auto [upBasis, upCore] = at::linalg_qr(other.up.flatten(1).cpu());
    const auto [downBasis, downCore] = at::linalg_qr(other.down.flatten(1).t().cpu());
    const auto [left, values, right] = at::linalg_svd(upCore.mm(downCore.t()) * gain, false);
    const int64_t kept = std::min(rank(), values.size(0));
    const at::Tensor keptValues = values.narrow(0, 0, kept);
    down.flatten(1).narrow(0, 0, kept).copy_(right.narrow(0, 0, kept).mm(downBasis.t()));
    up.zero_().flatten(1).narrow(1, 0, kept).copy_(upBasis.mm(left.narrow(1, 0, kept)) * keptValues);
    const auto whole = values.norm().item<double>();
    return whole > 0 ? keptValues.norm().item<double>() / whole : 1;
}

at::Tensor LayerHandle::linear(const at::Tensor& input) const {
    at::Tensor output = at::linear(input, weight, bias);
    if (!adapter)
        return output;
    return output.add(at::linear(at::linear(input, adapter->down), adapter->up), adapter->scale());
}

at::Tensor LayerHandle::convolve(const at::Tensor& input, int64_t stride, int64_t padding) const {
    at::Tensor output = at::conv2d(input, weight, bias, stride, padding);
    if (!adapter)
        return output;
    return output.add(at::conv2d(at::conv2d(input, adapter->down, {}, stride, padding), adapter->up), adapter->scale());
}

std::pair<Shape, Shape> LayerHandle::adapterShapes(int64_t rank) const {
    Shape down = weight.sizes().vec();
    down[0] = rank;
    Shape up{weight.size(0), rank};
    up.resize(weight.dim(), 1);
    return {down, up};
}

void LayerHandle::adapt(int64_t rank, double alpha, uint64_t seed) {
    assert(isAdaptable());
    const auto [downShape, upShape] = adapterShapes(rank);
    const double bound = 1 / std::sqrt(static_cast<double>(weight[0].numel()));
    adapter = {drawUniform(downShape, bound, seed).to(weight.device()), at::zeros(upShape, weight.device()), alpha};
}

NamedTensors LayerHandle::ownTensors() const {
    NamedTensors tensors{{name + ".weight", weight}};
    if (bias.defined())
        tensors[name + ".bias"] = bias;
    return tensors;
}

NamedTensors LayerHandle::adapterTensors() const {
    if (!adapter)
        return {};
    return {{name + downSuffix, adapter->down}, {name + upSuffix, adapter->up}};
}

} // namespace burnish
