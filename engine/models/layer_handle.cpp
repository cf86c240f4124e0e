#include "models/layer_handle.h"

#include "compute/random.h"

#include <ATen/ATen.h>
#include <cassert>

namespace burnish {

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

void LayerHandle::adapt(int64_t rank, double alpha, uint64_t seed) {
    assert(isAdaptable());
    Shape downShape = weight.sizes().vec();
    downShape[0] = rank;
    Shape upShape{weight.size(0), rank};
    upShape.resize(weight.dim(), 1);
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
    return {{name + ".lora_A.weight", adapter->down}, {name + ".lora_B.weight", adapter->up}};
}

} // namespace burnish
