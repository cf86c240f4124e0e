#pragma once

#include "adapters/adapter_dropout.h"
#include "adapters/frozen_adapter.h"
#include "adapters/tensor_names.h"
#include "compute/linear.h"
#include "formats/lazy_tensor.h"
#include "nn/weight_placement.h"

#include <memory>
#include <optional>

namespace burnish {

enum class LayerKind : std::uint8_t { Linear, Convolution, Norm, Embedding };

// A layer's tensors. The network and the table of layers share it, so a change made by name,
// such as attaching an adapter, takes effect in the forward pass.
struct LayerHandle {
    std::string name; // <component>.<diffusers path>
    LayerKind kind = LayerKind::Linear;
    std::string block; // The name of the block that it is part of, if any.
    std::string joint; // Sorts the layers that share an input together, in their order. Empty for a layer on its own.
    at::Device device = at::kCPU;
    Weight weight;
    at::Tensor bias;     // Undefined when the layer has none.
    at::Tensor castBias; // While it is frozen, the same in the placement's precision, if that has 16 bits.
    std::optional<Adapter> adapter;
    std::vector<FrozenAdapter> frozenAdapters;     // Each adds its own change of the weight, beside `adapter`.
    const StagedLora* staged = nullptr;            // Only while a trainer stages its LoRA.
    std::shared_ptr<const AdapterDropout> dropout; // Only during a training pass.
    NamedTensors
        embeddings; // Textual inversion embeddings, [vectors, width]. Their rows follow the weight's, in this order.
    std::function<std::vector<int64_t>(const std::string&)> tokenize; // Set only on the token embedding.
    std::optional<LazyTensor> stored; // The weight in its file, for as long as it is frozen.
    WeightPlacement placement;
    bool hasOutliers = false; // Its products stay plain, whatever the placement says.

    // Moves a frozen weight to a placement.
    void setPlacement(WeightPlacement target);
    // For the weight in a placement's format. One that its file holds quantised stays so, unless another is asked for.
    bool keepsFileCodesIn(BaseFormat format) const;
    bool isQuantisedIn(BaseFormat format) const { return format != BaseFormat::Stored || keepsFileCodesIn(format); }
    uint64_t bytesIn(BaseFormat format) const;
    // From now on the weight is in fp32 on the device, where it can be changed. Returns ownTensors().
    NamedTensors unfreeze();

    // With the differences of the frozen adapters that are in use.
    at::Tensor normWeightInUse() const;
    at::Tensor biasInUse() const;

    // For a layer that isMatrix(), with its adapters, and the trained one's dropout on this input.
    LinearLayer asLinear(const at::Tensor& input) const;
    at::Tensor conv2d(const at::Tensor& input, int64_t stride, int64_t padding) const;
    at::Tensor embedding(const at::Tensor& ids) const;

    bool isAdaptable() const { return kind == LayerKind::Linear || kind == LayerKind::Convolution; }
    bool isMatrix() const { return isAdaptable() && (weight.tensor.dim() == 2 || weight.tensor.size(2) == 1); }
    at::Tensor adapterDelta() const; // In the weight's shape.

    // Its vectors are initialised from the tokens of `initText`, repeated.
    void addEmbedding(const std::string& token, const std::string& initText, int64_t vectors);

    NamedTensors ownTensors() const;   // Until it is unfrozen, the weight may have only a shape.
    NamedTensors addedTensors() const; // Its adapter's, and its embeddings.
};

using LayerTable = std::map<std::string, std::shared_ptr<LayerHandle>>;

// For a GPU, several threads read, convert and upload the weights at once.
void setPlacements(const LayerTable& layers, const WeightPlacements& placements);

} // namespace burnish
