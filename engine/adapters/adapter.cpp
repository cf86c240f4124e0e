#include "adapters/adapter.h"

#include "adapters/low_rank.h"
#include "compute/autograd.h"
#include "compute/meta_trace.h"
#include "compute/random.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <cmath>

namespace burnish {
namespace {

// Autocast would round the parts' products once more than the layer's.
struct InFp32 {
    c10::impl::ExcludeDispatchKeyGuard guard{c10::autocast_dispatch_keyset};
};

at::Tensor drawPart(const std::string& suffix, const Shape& shape, uint64_t seed) {
    if (suffix == firstDownSuffix || suffix == secondDownSuffix)
        return drawNormal(shape, suffix == firstDownSuffix ? seed : seed + 1);
    if (suffix == firstUpSuffix)
        return 0.1 * drawNormal(shape, seed + 2);
    if (suffix != downSuffix && suffix != gridSuffix && suffix != tileUpSuffix)
        return at::zeros(shape);
    const int64_t inputs = c10::multiply_integers(shape) / shape.front();
    return drawUniform(shape, 1 / std::sqrt(static_cast<double>(inputs)), suffix == gridSuffix ? seed + 1 : seed);
}

at::Tensor asMatrix(const at::Tensor& weight) {
    return weight.detach().to(at::kFloat).flatten(1);
}

// Of a weight [out, in * k * k], in the shape of the DoRA's magnitude.
at::Tensor normsFor(const Adapter& dora, const at::Tensor& matrix) {
    if (dora.axis() == DoraAxis::Outputs)
        return at::linalg_vector_norm(matrix, 2, 1);
    const int64_t inputs = dora.parts.at(magnitudeSuffix).numel();
    return at::linalg_vector_norm(matrix.unflatten(1, {inputs, -1}), 2, Shape{0, 2}).unsqueeze(0);
}

// Gradients pass through the norms of inputs, as in LyCORIS. Through those of outputs they do not, as in PEFT and the
// paper's section 4.3.
at::Tensor scaledToMagnitude(const Adapter& dora, const at::Tensor& matrix) {
    const bool isAlongOutputs = dora.axis() == DoraAxis::Outputs;
    const at::Tensor norms = normsFor(dora, isAlongOutputs ? matrix.detach() : matrix);
    const at::Tensor factors = (dora.parts.at(magnitudeSuffix) / norms.clamp_min(1e-20)).unsqueeze(-1);
    return isAlongOutputs ? matrix * factors : (matrix.unflatten(1, {norms.numel(), -1}) * factors).flatten(1);
}

} // namespace

Adapter Adapter::startFor(const Group& group, const Weight& weight, at::Device device, uint64_t seed) {
    Adapter adapter{.alpha = group.settledAlpha()};
    for (const auto& [suffix, shape] : adapterShapes(group, weight.tensor.sizes().vec()))
        adapter.parts[suffix] = device.is_meta() ? at::empty(shape, device) : drawPart(suffix, shape, seed).to(device);
    if (group.method == Method::Dora && !device.is_meta())
        adapter.parts[magnitudeSuffix] = normsFor(adapter, asMatrix(weight.values()));
    return adapter;
}

double Adapter::scale() const {
    return parts.contains(tileSuffix) ? 1 : alpha / static_cast<double>(rank()); // A whole tile has no rank.
}

at::Tensor Adapter::effect(const Base& base) const {
    const InFp32 inFp32;
    const auto product = [&](const char* up, const char* down) { // The scale costs less on a half.
        return (parts.at(up).flatten(1) * scale()).mm(parts.at(down).flatten(1));
    };
    at::Tensor change;
    if (method() == Method::Loha)
        change = product(firstUpSuffix, firstDownSuffix) * parts.at(secondUpSuffix).mm(parts.at(secondDownSuffix));
    else if (method() == Method::Lokr)
        change = at::kron(parts.at(gridSuffix), parts.contains(tileSuffix) ? parts.at(tileSuffix).flatten(1)
                                                                           : product(tileUpSuffix, tileDownSuffix));
    else
        change = product(upSuffix, downSuffix);

    if (method() == Method::Dora) {
        const at::Tensor weight = asMatrix(base());
        change = scaledToMagnitude(*this, weight + change) - weight;
    }
    return strength == 1 ? change : change * strength;
}

Weight Adapter::mergedWith(const Weight& weight) const {
    const Shape shape = weight.tensor.sizes().vec();
    Tensors inputs;
    Adapter detached = *this;
    for (auto& [suffix, part] : detached.parts)
        inputs.push_back(std::exchange(part, part.detach()));
    const at::Tensor outline = at::empty_strided(shape, Shape(shape.size()), inputs.front().options());
    if (outline.is_meta())
        return {MetaTrace::play(outline, {inputs})};

    const auto fetch = [=] {
        const at::Tensor values = weight.values();
        return detached.effect([&] { return at::Tensor(values); }).view(shape).add_(values.detach());
    };
    const auto backward = [=](const at::Tensor& gradient) {
        const at::AutoGradMode recording(true);
        Adapter leaves = detached;
        for (auto& [suffix, part] : leaves.parts)
            part = part.detach().set_requires_grad(true);
        leaves.effect([&] { return weight.values(); }).backward(gradient.flatten(1));
        Tensors gradients;
        for (const auto& [suffix, part] : leaves.parts)
            gradients.push_back(part.grad());
        return gradients;
    };
    return {withBackward(outline, inputs, backward), fetch};
}

double Adapter::imitate(const Adapter& other, const Base& base) {
    const at::Tensor down = parts.at(downSuffix).flatten(1);
    const at::Tensor up = parts.at(upSuffix).flatten(1);
    const Approximation nearest =
        other.method() == Method::Lora
            ? approximate(LowRankFactors{other.parts.at(upSuffix).flatten(1).cpu() * other.scale(),
                                         other.parts.at(downSuffix).flatten(1).cpu()},
                          rank())
            : approximate(other.effect(base).cpu(), rank());
    const int64_t filled = nearest.factors.down.size(0); // The other ranks stay as they were drawn, free to learn.
    down.narrow(0, 0, filled).copy_(nearest.factors.down);
    up.narrow(1, 0, filled).copy_(nearest.factors.up / scale());
    if (method() == Method::Dora)
        parts.at(magnitudeSuffix) = normsFor(*this, asMatrix(base()) + (up * scale()).mm(down)).detach();
    return nearest.kept.share();
}

} // namespace burnish
