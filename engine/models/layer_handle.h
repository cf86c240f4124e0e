#pragma once

#include "compute/products.h"
#include "formats/lazy_tensor.h"
#include "models/keeping.h"

#include <memory>
#include <optional>

namespace burnish {

enum class LayerKind : std::uint8_t { Linear, Convolution, Norm, Embedding };

// Adds alpha / rank * up(down(x)) to a layer's output (Hu et al. 2021).
struct LoraAdapter {
    at::Tensor down; // lora_A: [rank, in] or [rank, in, k, k]
    at::Tensor up;   // lora_B: [out, rank] or [out, rank, 1, 1]
    double alpha = 1;

    int64_t rank() const { return down.size(0); }
    double scale() const { return alpha / static_cast<double>(rank()); }
    // What it adds to the layer's weight, in that weight's shape.
    at::Tensor effect() const;
    // Takes on as much of another adapter's effect as this one's rank can hold, and returns that share of its norm.
    double imitate(const LoraAdapter& other) const;
};

// The one way from a layer to its tensors. The network and the table of layers share it, so a change made by name,
// such as attaching an adapter, takes effect in the forward pass.
struct LayerHandle {
    std::string name; // <component>.<diffusers path>
    LayerKind kind = LayerKind::Linear;
    std::string block; // The name of the block that it is part of, if any.
    at::Device device = at::kCPU;
    Weight weight;
    at::Tensor bias; // Undefined when the layer has none.
    std::optional<LoraAdapter> adapter;
    std::optional<LazyTensor> stored; // The weight in its file, for as long as it is frozen.
    Keeping keeping;

    // Does nothing to a weight that has been thawed. `values` are those of the file, if they are at hand.
    void keep(Keeping how, at::Tensor values = {});
    // From now on the weight is in fp32 on the device, where it can be changed. Returns ownTensors().
    NamedTensors thaw();

    at::Tensor linear(const at::Tensor& input) const;
    at::Tensor convolve(const at::Tensor& input, int64_t stride, int64_t padding) const;

    bool isAdaptable() const { return kind == LayerKind::Linear || kind == LayerKind::Convolution; }
    std::pair<Shape, Shape> adapterShapes(int64_t rank) const; // Of `down` and `up`.
    // Attaches an adapter that changes nothing yet: `down` is drawn as PEFT draws it, and `up` is zero.
    void adapt(int64_t rank, double alpha, uint64_t seed);

    NamedTensors ownTensors() const; // Until it is thawed, the weight may have only a shape.
    NamedTensors adapterTensors() const;
};

inline constexpr const char* downSuffix = ".lora_A.weight";
inline constexpr const char* upSuffix = ".lora_B.weight";

inline bool isAdapterTensor(const std::string& name) {
    return name.ends_with(downSuffix) || name.ends_with(upSuffix);
}

// Of a tensor or a layer.
inline std::string componentOf(const std::string& name) {
    return name.substr(0, name.find('.'));
}

inline std::string pathOf(const std::string& name) {
    return name.substr(name.find('.') + 1);
}

inline std::string layerOf(const std::string& tensor) {
    return tensor.substr(0, tensor.rfind('.', tensor.size() - (isAdapterTensor(tensor) ? sizeof ".weight" : 1)));
}

using LayerTable = std::map<std::string, std::shared_ptr<LayerHandle>>;

} // namespace burnish
