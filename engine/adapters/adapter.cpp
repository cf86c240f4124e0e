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

at::Tensor initPart(const AdapterPart& part, const Shape& shape, uint64_t seed) {
    seed += part.seedOffset;
    if (part.init == AdapterPart::Init::Normal)
        return part.initScale * randomNormal(shape, seed);
    if (part.init == AdapterPart::Init::KaimingUniform)
        return randomUniform(shape, part.initScale / std::sqrt(static_cast<double>(fanInOf(shape))), seed);
    return at::zeros(shape);
}

} // namespace

at::Tensor asMatrix(const at::Tensor& weight) {
    return weight.detach().to(at::kFloat).flatten(1);
}

Adapter Adapter::create(const Group& group, const Weight& weight, at::Device device, uint64_t seed) {
    const MethodSpec& spec = *group.method;
    Adapter adapter{.alpha = group.settledAlpha()};
    for (const auto& [suffix, shape] : spec.shapes(group, weight.tensor.sizes().vec()))
        adapter.parts[suffix] =
            device.is_meta() ? at::empty(shape, device) : initPart(*spec.findPart(suffix), shape, seed).to(device);
    if (adapter.method() != group.method) // It would train, and be saved, as that other method.
        throw std::logic_error("the parts of " + spec.title + " are those of " + adapter.method()->title);
    if (spec.initFromWeight != nullptr && !device.is_meta())
        spec.initFromWeight(adapter, asMatrix(weight.values(at::kFloat)));
    return adapter;
}

double Adapter::scale() const {
    const PartShapes shapes = shapesOf(parts);
    return ignoresAlpha(shapes) ? 1 : alpha / static_cast<double>(rankOf(shapes));
}

at::Tensor Adapter::scaledProduct(const char* up, const char* down) const {
    return (parts.at(up).flatten(1) * scale()).mm(parts.at(down).flatten(1)); // Cheaper than scaling the product.
}

at::Tensor Adapter::delta(const BaseWeight& base) const {
    // Computed in fp32: autocast would add a second rounding.
    const c10::impl::ExcludeDispatchKeyGuard inFp32(c10::autocast_dispatch_keyset);
    const at::Tensor change = method()->delta(*this, base);
    return strength == 1 ? change : change * strength;
}

Weight Adapter::mergedWith(const Weight& weight) const {
    const Shape shape = weight.tensor.sizes().vec();
    Tensors inputs;
    Adapter detached = *this;
    for (auto& [suffix, part] : detached.parts)
        inputs.push_back(std::exchange(part, part.detach()));
    const at::Tensor placeholder = at::empty_strided(shape, Shape(shape.size()), inputs.front().options());
    if (placeholder.is_meta())
        return {MetaTrace::record(placeholder, {inputs})};

    const auto fetch = [=]() -> Weight::Stored {
        const at::Tensor values = weight.values(at::kFloat);
        return detached.delta([&] { return at::Tensor(values); }).view(shape).add_(values.detach());
    };
    const auto backward = [=](const at::Tensor& gradient) {
        const at::AutoGradMode enableGrad(true);
        Adapter leaves = detached;
        for (auto& [suffix, part] : leaves.parts)
            part = part.detach().set_requires_grad(true);
        leaves.delta([&] { return weight.values(at::kFloat); }).backward(gradient.flatten(1));
        Tensors gradients;
        for (const auto& [suffix, part] : leaves.parts)
            gradients.push_back(part.grad());
        return gradients;
    };
    return {withBackward(placeholder, inputs, backward), fetch};
}

double Adapter::initFrom(const Adapter& other, const BaseWeight& base) {
    const at::Tensor down = parts.at(downSuffix).flatten(1);
    const at::Tensor up = parts.at(upSuffix).flatten(1);
    const Approximation approximation =
        other.method() == methods::lora()
            ? approximate(LowRankFactors{other.parts.at(upSuffix).flatten(1).cpu() * other.scale(),
                                         other.parts.at(downSuffix).flatten(1).cpu()},
                          rank())
            : approximate(other.delta(base).cpu(), rank());
    const int64_t usedRank = approximation.factors.down.size(0); // The other ranks keep their random start.
    down.narrow(0, 0, usedRank).copy_(approximation.factors.down);
    up.narrow(1, 0, usedRank).copy_(approximation.factors.up / scale());
    if (const auto initFromWeight = method()->initFromWeight)
        initFromWeight(*this, asMatrix(base()) + scaledProduct(upSuffix, downSuffix));
    return approximation.kept.share();
}

} // namespace burnish
