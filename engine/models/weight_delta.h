#pragma once

#include "core/error.h"
#include "formats/lazy_tensor.h"
#include "nn/layer_handle.h"

namespace burnish {

inline constexpr const char* otherModelRemedy =
    "Use the model that it was trained on (--model on the command line). Without one, it is the starter.";

Error misfit(const fs::path& source, const std::string& cause); // "... does not fit this model: <cause>."
Error shapeMisfit(const fs::path& source, const std::string& tensor, const Shape& inFile, const Shape& inModel);
Error incompleteAdapter(const fs::path& source, const std::string& layer);

enum class WeightsKind : std::uint8_t { Live, Ema };

// What a checkpoint, or a file from elsewhere, changes in a base model.
struct WeightDelta {
    fs::path source;
    LazyTensors tensors;                  // Named as in a checkpoint.
    std::map<std::string, double> alphas; // For each layer that has an adapter.
    std::string otherVae; // A hash of the source's VAE, if that is not the base's. The VAE itself is left out.
    // Where a LoRA's file gave one of `tensors` as a change to the base's, as LyCORIS does a norm: that change.
    LazyTensors differences;

    bool fitsLoraFile() const;                           // It has only adapters, embeddings and differences.
    bool isAdaptersOnly() const;                         // Embeddings count as adapters.
    std::vector<std::string> describeAdditions() const;  // "64 adapters", "1 embedding"
    LazyTensors partsOf(const std::string& layer) const; // Of its adapter, by suffix.
    PartShapes shapesOf(const std::string& layer) const;
    int64_t rankOf(const std::string& layer) const { return burnish::rankOf(shapesOf(layer)); }
    Method methodOf(const std::string& layer) const { return burnish::methodOf(shapesOf(layer)); }
    Adapter readAdapter(const std::string& layer) const; // In fp32.
    bool hasDoraAlong(DoraAxis axis) const;
    // These remove the adapters from this delta. A layer need not have one.
    WeightDelta extractAdapter(const std::string& layer);
    WeightDelta extractAdapters(const std::function<bool(const std::string& layer)>& isWanted);

    // For each adapter, a group that would continue it. Uses as few distinct ranks and factors as possible. The delta
    // must fit the layers.
    std::map<std::string, Group> groupsOn(const LayerTable& layers) const;

    void requireFits(const LayerTable& layers) const;
    // Puts its tensors and adapters into the layers of the same names, and returns those live tensors.
    NamedTensors applyTo(const LayerTable& layers) const;
    // A base model's tensor with the delta applied, and any adapter merged in.
    LazyTensor applyToTensor(const std::string& name, const LazyTensor& base) const;
};

} // namespace burnish
