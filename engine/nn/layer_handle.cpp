#include "nn/layer_handle.h"

#include "compute/block_swap.h"
#include "compute/convolution.h"
#include "compute/meta_trace.h"
#include "compute/precision.h"
#include "core/error.h"
#include "core/text.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// With rank and module dropout, in a training pass.
Adapter adapterInUse(const LayerHandle& layer) {
    return layer.dropout ? layer.dropout->apply(layer.adapter.value(), layer.name) : layer.adapter.value();
}

const at::Tensor& biasInUse(const LayerHandle& layer) {
    const bool isCast = layer.castBias.defined() && layer.castBias.scalar_type() == Autocast::typeOn(layer.device);
    return isCast ? layer.castBias : layer.bias;
}

// A convolution's is channels-last, like its input.
at::Tensor castOnce(const at::Tensor& values, at::ScalarType type) {
    return values.dim() == 4 ? values.to(type).contiguous(at::MemoryFormat::ChannelsLast) : values.to(type);
}

} // namespace

void LayerHandle::setPlacement(WeightPlacement target) {
    const at::ScalarType cast = typeOf(target.precision);
    if (cast == at::kFloat)
        target.precision = Precision::Auto;
    if (!stored || (target == placement && weight.tensor.defined()))
        return;
    // If memory runs out below, the weight stays in its file, and can still be used.
    placement = device.is_meta() ? target : WeightPlacement{Place::File};
    weight = {at::empty(stored->shape, at::device(at::kMeta).dtype(cast == at::kFloat ? stored->type : cast))};
    castBias = bias.defined() && cast != at::kFloat ? bias.to(cast) : at::Tensor();
    if (device.is_meta())
        return;
    weight.fetch = [to = device, read = stored->read] { return read().to(to); };
    if (target.place == Place::File)
        return;

    const auto swap = target.place == Place::Host && !device.is_cpu() ? BlockSwap::on(device) : nullptr;
    const auto keep = [&](const at::Tensor& tensor) { return swap ? swap->keep(tensor) : tensor.to(device); };
    const auto onDevice = [swap](const at::Tensor& kept) { return swap ? swap->fetch(kept) : kept; };
    const at::Tensor values = stored->read();
    if (target.format != BaseFormat::Stored)
        weight.fetch = [=, codes = Quantised(values, target.format).moved(keep)] { return codes.moved(onDevice); };
    else if (const at::Tensor kept = keep(cast == at::kFloat ? values : castOnce(values, cast)); swap)
        weight.fetch = std::bind_front(onDevice, kept);
    else
        weight = {kept};
    weight.multipliesIn8Bits = target.multipliesIn8Bits && !hasOutliers;
    placement = target;
}

NamedTensors LayerHandle::unfreeze() {
    if (stored) {
        setPlacement({});
        weight.tensor = weight.tensor.to(at::kFloat, false, /*copy=*/true); // What was read may still be being hashed.
        stored.reset();
    }
    return ownTensors();
}

LinearLayer LayerHandle::asLinear(const at::Tensor& input) const {
    if (!adapter)
        return {weight, biasInUse(*this)};
    const Adapter used = adapterInUse(*this);
    if (used.method() != methods::lora())
        return {used.mergedWith(weight), biasInUse(*this)};
    const at::Tensor& down = used.parts.at(downSuffix);
    const Shape maskShape{input.numel() / input.size(-1), down.size(0)};
    return {weight, biasInUse(*this),
            LoraBranch{down, used.parts.at(upSuffix), used.scale() * used.strength,
                       dropout ? dropout->maskFor(maskShape, name, device) : at::Tensor(), staged}};
}

at::Tensor LayerHandle::conv2d(const at::Tensor& input, int64_t stride, int64_t padding) const {
    if (isMatrix() && stride == 1 && padding == 0) {
        const at::Tensor pixels = toChannelsLast(input);
        return toChannelsFirst(linear(pixels, {asLinear(pixels)}).front());
    }
    const auto convolve = [&](const Weight& kernel, const at::Tensor& offset) {
        return burnish::conv2d(input, kernel, offset, stride, padding);
    };
    if (!adapter)
        return convolve(weight, biasInUse(*this));
    const Adapter used = adapterInUse(*this);
    if (used.method() != methods::lora())
        return convolve(used.mergedWith(weight), biasInUse(*this));

    at::Tensor lowRank = convolve({used.parts.at(downSuffix)}, {});
    if (const at::Tensor mask = dropout ? dropout->maskFor(lowRank.sizes().vec(), name, device) : at::Tensor();
        mask.defined())
        lowRank = lowRank * mask;
    return convolve(weight, biasInUse(*this))
        .add(burnish::conv2d(lowRank, {used.parts.at(upSuffix)}, {}, 1, 0), used.scale() * used.strength);
}

at::Tensor LayerHandle::embedding(const at::Tensor& ids) const {
    if (embeddings.empty())
        return burnish::embedding(ids, weight);
    std::vector<at::Tensor> added;
    for (const auto& [token, vectors] : embeddings)
        added.push_back(vectors);
    if (ids.is_meta())
        return MetaTrace::record(burnish::embedding(ids, {weight.tensor.detach()}), {added});
    const int64_t vocabularySize = weight.tensor.size(0);
    return at::where(ids.ge(vocabularySize).unsqueeze(-1),
                     at::embedding(at::cat(added), (ids - vocabularySize).clamp_min(0)),
                     burnish::embedding(ids.clamp_max(vocabularySize - 1), weight));
}

at::Tensor LayerHandle::adapterDelta() const {
    return adapter.value().delta([this] { return weight.values(at::kFloat); }).view(weight.tensor.sizes());
}

void LayerHandle::addEmbedding(const std::string& token, const std::string& initText, int64_t vectors) {
    std::vector<int64_t> ids = tokenize(initText);
    if (ids.empty())
        throw badInput(concat("The embedding `", token, "` cannot start as `", initText, "`, which has no token."),
                       "Give `starts_as` a word, such as `dog`.");
    for (size_t index = 0; std::ssize(ids) < vectors; ++index)
        ids.push_back(int64_t{ids[index]});
    ids.resize(vectors);
    embeddings[token] = burnish::embedding(at::tensor(ids).to(device), weight).detach();
}

NamedTensors LayerHandle::ownTensors() const {
    NamedTensors tensors{{name + ".weight", weight.tensor}};
    if (bias.defined())
        tensors[name + ".bias"] = bias;
    return tensors;
}

NamedTensors LayerHandle::addedTensors() const {
    NamedTensors tensors;
    if (adapter)
        for (const auto& [suffix, part] : adapter->parts)
            tensors[name + suffix] = part;
    for (const auto& [token, vectors] : embeddings)
        tensors[embeddingTensor(name, token)] = vectors;
    return tensors;
}

} // namespace burnish
