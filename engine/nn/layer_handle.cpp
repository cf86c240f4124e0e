#include "nn/layer_handle.h"

#include "compute/block_swap.h"
#include "compute/convolution.h"
#include "compute/cpu/parallel_tasks.h"
#include "compute/meta_trace.h"
#include "compute/precision.h"
#include "core/error.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "formats/packed_tensor.h"

#include <ATen/ATen.h>
#include <atomic>
#include <c10/util/ScopeExit.h>

namespace burnish {
namespace {

constexpr int64_t mostLoadingThreads = 8;

// With rank and module dropout, in a training pass.
Adapter adapterInUse(const LayerHandle& layer) {
    return layer.dropout ? layer.dropout->apply(layer.adapter.value(), layer.name) : layer.adapter.value();
}

at::Tensor withDifferences(at::Tensor values, const LayerHandle& layer, at::Tensor FrozenAdapter::* difference) {
    for (const FrozenAdapter& frozen : layer.frozenAdapters)
        if ((frozen.*difference).defined() && frozen.isInUse())
            values = values.add(frozen.*difference, frozen.adapter.strength).to(values.scalar_type());
    return values;
}

// A convolution's is channels-last, like its input. For fp32, they stay as they are.
at::Tensor castOnce(const at::Tensor& values, at::ScalarType type) {
    if (type == at::kFloat)
        return values;
    return values.dim() == 4 ? values.to(type).contiguous(at::MemoryFormat::ChannelsLast) : values.to(type);
}

LoraBranch branchOf(const Adapter& lora) {
    return {lora.parts.at(downSuffix), lora.parts.at(upSuffix), lora.scale() * lora.strength};
}

// `weight` plus what a frozen adapter changes in `base`, made anew for each pass. Its gradient is that of `weight`.
Weight withFrozenDelta(const Weight& weight, const FrozenAdapter& frozen, const Weight& base) {
    const Adapter& adapter = frozen.adapter;
    if ((adapter.parts.empty() ? frozen.weightDifference : adapter.parts.begin()->second).is_meta())
        return weight;
    return {weight.tensor, [=]() -> Weight::Stored {
                const at::Tensor values = weight.values(at::kFloat).detach();
                if (adapter.parts.empty())
                    return values.add(frozen.weightDifference, adapter.strength);
                return adapter.delta([&] { return base.values(at::kFloat); }).view(values.sizes()).add_(values);
            }};
}

// Each LoRA is a branch beside the weight, and any other adapter is added to it. The trained LoRA has no mask yet.
LinearLayer withAdapters(const LayerHandle& layer) {
    LinearLayer adapted{layer.weight, layer.biasInUse()};
    if (layer.adapter) {
        if (const Adapter used = adapterInUse(layer); used.method() == methods::lora())
            adapted.lora = branchOf(used);
        else
            adapted.weight = used.mergedWith(layer.weight);
    }
    for (const FrozenAdapter& frozen : layer.frozenAdapters) {
        if (!frozen.isInUse())
            continue;
        if (frozen.changesWeight())
            adapted.weight = withFrozenDelta(adapted.weight, frozen, layer.weight);
        else if (!frozen.adapter.parts.empty())
            adapted.frozenLoras.push_back(branchOf(frozen.adapter));
    }
    return adapted;
}

// Reads a weight from its file to the host, in the form that it is kept in.
Weight::Stored readForPlacement(const LazyTensor& stored, bool keepsFileCodes, BaseFormat format, at::Device device) {
    if (keepsFileCodes)
        return Quantised(stored.packed->read(), stored.shape, device);
    if (format != BaseFormat::Stored)
        return Quantised(stored.read(), format);
    return stored.read();
}

Weight::Stored movedTo(const Weight::Stored& stored, at::Device device) {
    if (const auto* codes = std::get_if<Quantised>(&stored))
        return codes->moved([=](const at::Tensor& tensor) { return tensor.to(device); });
    return std::get<at::Tensor>(stored).to(device);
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
    weight.fetch = [to = device, inFile = *stored] {
        return movedTo(readForPlacement(inFile, inFile.packed != nullptr, BaseFormat::Stored, to), to);
    };
    if (target.place == Place::File)
        return;

    const auto swap = target.place == Place::Host && !device.is_cpu() ? BlockSwap::on(device) : nullptr;
    const auto keep = [&](const at::Tensor& tensor) { return swap ? swap->keep(tensor) : tensor.to(device); };
    const auto onDevice = [swap](const at::Tensor& kept) { return swap ? swap->fetch(kept) : kept; };
    const Weight::Stored values = readForPlacement(*stored, keepsFileCodesIn(target.format), target.format, device);
    if (const auto* quantised = std::get_if<Quantised>(&values))
        weight.fetch = [=, codes = quantised->moved(keep)] { return codes.moved(onDevice); };
    else if (const at::Tensor kept = keep(castOnce(std::get<at::Tensor>(values), cast)); swap)
        weight.fetch = std::bind_front(onDevice, kept);
    else
        weight = {kept};
    weight.multipliesIn8Bits = target.multipliesIn8Bits && !hasOutliers;
    placement = target;
}

bool LayerHandle::keepsFileCodesIn(BaseFormat format) const {
    return stored && stored->packed &&
           (format == BaseFormat::Stored || (format == BaseFormat::Int8 && stored->packed->packing.isInt8()));
}

uint64_t LayerHandle::bytesIn(BaseFormat format) const {
    if (keepsFileCodesIn(format))
        return stored.value().storedBytes();
    return format == BaseFormat::Stored ? weight.tensor.nbytes() : Quantised::bytesFor(weight.tensor.sizes(), format);
}

NamedTensors LayerHandle::unfreeze() {
    if (stored) {
        if (stored->packed) { // Its codes are decoded exactly, and only once.
            stored = {at::kFloat, stored->shape, stored->file, stored->as(at::kFloat).read};
            weight = {};
        }
        setPlacement({});
        weight.tensor = weight.tensor.to(at::kFloat, false, /*copy=*/true); // What was read may still be being hashed.
        stored.reset();
    }
    return ownTensors();
}

at::Tensor LayerHandle::normWeightInUse() const {
    return withDifferences(weight.tensor, *this, &FrozenAdapter::weightDifference);
}

at::Tensor LayerHandle::biasInUse() const {
    const bool isCast = castBias.defined() && castBias.scalar_type() == Autocast::typeOn(device);
    return withDifferences(isCast ? castBias : bias, *this, &FrozenAdapter::biasDifference);
}

LinearLayer LayerHandle::asLinear(const at::Tensor& input) const {
    LinearLayer layer = withAdapters(*this);
    if (layer.lora) {
        if (dropout)
            layer.lora->mask =
                dropout->maskFor({input.numel() / input.size(-1), layer.lora->down.size(0)}, name, device);
        layer.lora->staged = staged;
    }
    return layer;
}

at::Tensor LayerHandle::conv2d(const at::Tensor& input, int64_t stride, int64_t padding) const {
    if (isMatrix() && stride == 1 && padding == 0) {
        const at::Tensor pixels = toChannelsLast(input);
        return toChannelsFirst(linear(pixels, {asLinear(pixels)}).front());
    }
    const LinearLayer layer = withAdapters(*this);
    const auto down = [&](const LoraBranch& lora) { return burnish::conv2d(input, {lora.down}, {}, stride, padding); };
    at::Tensor lowRank = layer.lora ? down(*layer.lora) : at::Tensor();
    if (const at::Tensor mask =
            layer.lora && dropout ? dropout->maskFor(lowRank.sizes().vec(), name, device) : at::Tensor();
        mask.defined())
        lowRank = lowRank * mask;

    at::Tensor output = burnish::conv2d(input, layer.weight, layer.bias, stride, padding);
    if (layer.lora)
        output = output.add(burnish::conv2d(lowRank, {layer.lora->up}, {}, 1, 0), layer.lora->scale);
    for (const LoraBranch& frozen : layer.frozenLoras)
        output = output.add(burnish::conv2d(down(frozen), {frozen.up}, {}, 1, 0), frozen.scale);
    return output;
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

// Each thread holds a weight in RAM, which a CPU's memory plan has no room for.
void setPlacements(const LayerTable& layers, const WeightPlacements& placements) {
    std::vector<LayerHandle*> all;
    for (const auto& [name, layer] : layers)
        all.push_back(layer.get());
    const bool isForGpu = !all.empty() && !all.front()->device.is_cpu() && !all.front()->device.is_meta();
    std::atomic<size_t> next = 0;
    cpu::runTasks(isForGpu ? mostLoadingThreads : 1, INT32_MAX, [&](int64_t /*thread*/) {
        const auto stopOthers = c10::make_scope_exit([&] { next = all.size(); }); // After an error.
        for (size_t index = next++; index < all.size(); index = next++)
            all[index]->setPlacement(placementOf(placements, all[index]->name));
    });
    releaseFreedMemory();
}

} // namespace burnish
