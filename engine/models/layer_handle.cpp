#include "models/layer_handle.h"

#include "compute/quantised.h"
#include "compute/random.h"
#include "compute/transfer.h"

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

void LayerHandle::keep(Keeping how, at::Tensor values) {
    if (!stored || (how == keeping && !values.defined()))
        return;
    keeping = how;
    weight = {at::empty(stored->shape, at::device(at::kMeta).dtype(stored->type))};
    if (device.is_meta())
        return;
    const auto onDevice = [to = device](const at::Tensor& tensor) {
        return tensor.is_cpu() ? upload(tensor, to) : tensor;
    };
    const auto inPlace = [&](const at::Tensor& tensor) {
        return how.place == Place::Host ? readyToUpload(tensor, device) : tensor.to(device);
    };
    if (how.place == Place::File) {
        weight.fetch = [to = device, read = stored->read] { return read().to(to); };
        return;
    }
    if (!values.defined())
        values = stored->read();
    if (how.format != BaseFormat::Stored)
        weight.fetch = [=, codes = Quantised(values, how.format).moved(inPlace)] {
            return codes.moved(onDevice).values();
        };
    else if (how.place == Place::Host)
        weight.fetch = std::bind_front(onDevice, inPlace(values));
    else
        weight.tensor = inPlace(values);
}

NamedTensors LayerHandle::thaw() {
    if (stored) {
        keep({});
        weight.tensor = weight.tensor.to(at::kFloat);
        stored.reset();
    }
    return ownTensors();
}

at::Tensor LayerHandle::linear(const at::Tensor& input) const {
    at::Tensor output = burnish::linear(input, weight, bias);
    if (!adapter)
        return output;
    return output.add(burnish::linear(burnish::linear(input, {adapter->down}), {adapter->up}), adapter->scale());
}

at::Tensor LayerHandle::convolve(const at::Tensor& input, int64_t stride, int64_t padding) const {
    at::Tensor output = burnish::convolve(input, weight, bias, stride, padding);
    if (!adapter)
        return output;
    const at::Tensor narrow = burnish::convolve(input, {adapter->down}, {}, stride, padding);
    return output.add(burnish::convolve(narrow, {adapter->up}, {}, 1, 0), adapter->scale());
}

std::pair<Shape, Shape> LayerHandle::adapterShapes(int64_t rank) const {
    Shape down = weight.tensor.sizes().vec();
    Shape up{std::exchange(down[0], rank), rank};
    up.resize(down.size(), 1);
    return {down, up};
}

void LayerHandle::adapt(int64_t rank, double alpha, uint64_t seed) {
    assert(isAdaptable());
    const auto [downShape, upShape] = adapterShapes(rank);
    const double bound = 1 / std::sqrt(static_cast<double>(weight.tensor[0].numel()));
    adapter = {device.is_meta() ? at::empty(downShape, device) : drawUniform(downShape, bound, seed).to(device),
               at::zeros(upShape, device), alpha};
}

NamedTensors LayerHandle::ownTensors() const {
    NamedTensors tensors{{name + ".weight", weight.tensor}};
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
