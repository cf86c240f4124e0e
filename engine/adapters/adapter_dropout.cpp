#include "adapters/adapter_dropout.h"

#include "compute/random.h"
#include "compute/transfer.h"
#include "core/hash.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// What stays is scaled up, so that its mean is as without dropout.
at::Tensor drawMask(const Shape& shape, double share, uint64_t seed) {
    return drawUniform(shape, 0.5, seed).ge(share - 0.5).to(at::kFloat) / (1 - share);
}

} // namespace

Adapter AdapterDropout::thin(Adapter adapter, const std::string& layer) const {
    RngKey draw = draws.front();
    draw.place = static_cast<int64_t>(hash64(layer));
    if (draw.uniform(Purpose::AdapterDropout) < modules)
        adapter.strength = 0;
    for (const char* suffix : {upSuffix, secondUpSuffix, tileUpSuffix, tileSuffix}) {
        if (ranks == 0 || !adapter.parts.contains(suffix))
            continue;
        at::Tensor& part = adapter.parts.at(suffix);
        Shape columns(part.dim(), 1);
        columns[1] = part.size(1);
        part = part * upload(drawMask(columns, ranks, draw.bits(Purpose::AdapterDropout)), part.device());
    }
    return adapter;
}

at::Tensor AdapterDropout::thin(const at::Tensor& narrow, const std::string& layer) const {
    if (values == 0)
        return narrow;
    Shape shape = narrow.sizes().vec();
    shape.front() /= std::ssize(draws);
    std::vector<at::Tensor> masks;
    masks.reserve(draws.size());
    for (const RngKey& draw : draws)
        masks.push_back(drawMask(shape, values, draw.bits(Purpose::AdapterDropout) ^ hash64(layer)));
    return narrow * upload(at::cat(masks), narrow.device());
}

} // namespace burnish
