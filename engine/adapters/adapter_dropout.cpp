#include "adapters/adapter_dropout.h"

#include "compute/host_to_device.h"
#include "compute/random.h"
#include "core/hash.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// Inverted dropout: what stays is scaled up.
at::Tensor dropoutMask(const Shape& shape, double probability, uint64_t seed) {
    return randomUniform(shape, 0.5, seed).ge(probability - 0.5).to(at::kFloat) / (1 - probability);
}

} // namespace

Adapter AdapterDropout::apply(Adapter adapter, const std::string& layer) const {
    RngKey key = keys.front();
    key.index = static_cast<int64_t>(hash64(layer));
    if (key.uniform(Purpose::AdapterDropout) < modules)
        adapter.strength = 0;
    for (auto& [suffix, part] : adapter.parts) {
        if (ranks == 0 || !adapterPartOf(suffix)->takesRankDropout)
            continue;
        Shape maskShape(part.dim(), 1);
        maskShape[1] = part.size(1);
        part = part * upload(dropoutMask(maskShape, ranks, key.bits(Purpose::AdapterDropout)), part.device());
    }
    return adapter;
}

at::Tensor AdapterDropout::maskFor(Shape shape, const std::string& layer, at::Device device) const {
    if (values == 0)
        return {};
    shape.front() /= std::ssize(keys);
    std::vector<at::Tensor> masks;
    masks.reserve(keys.size());
    for (const RngKey& key : keys)
        masks.push_back(dropoutMask(shape, values, key.bits(Purpose::AdapterDropout) ^ hash64(layer)));
    return upload(at::cat(masks), device);
}

} // namespace burnish
