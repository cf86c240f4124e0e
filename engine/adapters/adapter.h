#pragma once

#include "adapters/adapter_shapes.h"
#include "compute/weight.h"
#include "formats/named_tensors.h"

namespace burnish {

// A LoRA, DoRA, LoHa or LoKr on one layer. The method is inferred from the names of its tensors (parts).
struct Adapter {
    NamedTensors parts; // By suffix.
    double alpha = 1;
    double strength = 1; // Multiplies its delta. It is not saved.

    // Starts with a zero delta, initialised as in PEFT and LyCORIS.
    static Adapter create(const Group& group, const Weight& weight, at::Device device, uint64_t seed);

    Method method() const { return methodOf(parts); }
    int64_t rank() const { return rankOf(shapesOf(parts)); }
    std::optional<DoraAxis> axis() const { return axisOf(shapesOf(parts)); }
    double scale() const;
    // scale * up * down, of two of its parts.
    at::Tensor scaledProduct(const char* up, const char* down) const;

    // What it adds to the layer's weight: [out, in * k * k]
    at::Tensor delta(const BaseWeight& base = {}) const;
    // The weight plus the delta, through which gradients reach the parts. It is recomputed for each pass, so that
    // nothing of its size is kept.
    Weight mergedWith(const Weight& weight) const;
    // For a new LoRA or DoRA: starts from the truncated SVD of another's delta, and returns the share of its norm that
    // this keeps.
    double initFrom(const Adapter& other, const BaseWeight& base);
};

// A frozen weight as [out, in * k * k], in fp32.
at::Tensor asMatrix(const at::Tensor& weight);

} // namespace burnish
