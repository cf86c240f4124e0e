#include "nn/layer_handle.h"

#include "compute/host_to_device.h"
#include "compute/meta_trace.h"
#include "compute/quantised.h"
#include "core/error.h"
#include "core/text.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// `apply` runs the layer's input through a weight and a bias, and `applyUp` applies a LoRA's up matrix.
template <class Apply, class ApplyUp>
at::Tensor forwardWithAdapter(const LayerHandle& layer, const Apply& apply, const ApplyUp& applyUp) {
    if (!layer.adapter)
        return apply(layer.weight, layer.bias);
    const Adapter adapter = layer.dropout ? layer.dropout->apply(*layer.adapter, layer.name) : *layer.adapter;
    if (adapter.method() != methods::lora())
        return apply(adapter.mergedWith(layer.weight), layer.bias);

    const at::Tensor output = apply(layer.weight, layer.bias);
    const at::Tensor lowRank = apply(Weight{adapter.parts.at(downSuffix)}, at::Tensor());
    return output.add(applyUp(layer.dropout ? layer.dropout->apply(lowRank, layer.name) : lowRank,
                              Weight{adapter.parts.at(upSuffix)}),
                      adapter.scale() * adapter.strength);
}

} // namespace

void LayerHandle::setPlacement(WeightPlacement target, at::Tensor values) {
    if (!stored || (target == placement && !values.defined()))
        return;
    // If memory runs out below, the weight stays in its file, and can still be used.
    placement = device.is_meta() ? target : WeightPlacement{Place::File};
    weight = {at::empty(stored->shape, at::device(at::kMeta).dtype(stored->type))};
    if (device.is_meta())
        return;
    weight.fetch = [to = device, read = stored->read] { return read().to(to); };
    if (target.place == Place::File)
        return;
    const auto onDevice = [to = device](const at::Tensor& tensor) {
        return tensor.to(to, tensor.scalar_type(), /*non_blocking=*/true);
    };
    const auto toStorage = [&](const at::Tensor& tensor) {
        return target.place == Place::Host ? pinForUpload(tensor, device) : tensor.to(device);
    };
    if (!values.defined())
        values = stored->read();
    if (target.format != BaseFormat::Stored)
        weight.fetch = [=, codes = Quantised(values, target.format).moved(toStorage)] {
            return codes.moved(onDevice).values();
        };
    else if (target.place == Place::Host)
        weight.fetch = std::bind_front(onDevice, toStorage(values));
    else
        weight = {toStorage(values)};
    placement = target;
}

NamedTensors LayerHandle::unfreeze() {
    if (stored) {
        setPlacement({});
        weight.tensor = weight.tensor.to(at::kFloat);
        stored.reset();
    }
    return ownTensors();
}

at::Tensor LayerHandle::linear(const at::Tensor& input) const {
    return forwardWithAdapter(
        *this, [&](const Weight& matrix, const at::Tensor& offset) { return burnish::linear(input, matrix, offset); },
        [](const at::Tensor& lowRank, const Weight& up) { return burnish::linear(lowRank, up); });
}

at::Tensor LayerHandle::conv2d(const at::Tensor& input, int64_t stride, int64_t padding) const {
    return forwardWithAdapter(
        *this,
        [&](const Weight& kernel, const at::Tensor& offset) {
            return burnish::conv2d(input, kernel, offset, stride, padding);
        },
        [](const at::Tensor& lowRank, const Weight& up) { return burnish::conv2d(lowRank, up, {}, 1, 0); });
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
    return adapter.value().delta([this] { return weight.values(); }).view(weight.tensor.sizes());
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
