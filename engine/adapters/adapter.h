#pragma once

#include "compute/linear_ops.h"
#include "formats/named_tensors.h"
#include "recipe/methods.h"

namespace burnish {

// A few small tensors that stand for a change to a layer's weight. Its parts tell which kind it is:
//   LoRA (Hu et al. 2021)           up * down
//   DoRA (Liu et al. 2024)          the same, with the sum then scaled to a trained norm for each input or output
//   LoHa (Hyeon-Woo et al. 2022)    two such products, multiplied value by value
//   LoKr (Yeh et al. 2023)          the Kronecker product of a small grid and a tile
struct Adapter {
    using Base = std::function<at::Tensor()>; // The layer's weight, which only DoRA asks for.

    NamedTensors parts; // By suffix.
    double alpha = 1;
    double strength = 1; // Scales all of its effect. It is not saved.

    // One that changes nothing yet, drawn as PEFT and LyCORIS draw theirs.
    static Adapter startFor(const Group& group, const Weight& weight, at::Device device, uint64_t seed);

    Method method() const { return methodOf(shapesOf(parts)); }
    int64_t rank() const { return rankOf(shapesOf(parts)); }
    std::optional<DoraAxis> axis() const { return axisOf(shapesOf(parts)); }
    double scale() const;

    // What it adds to the layer's weight: [out, in * k * k]
    at::Tensor effect(const Base& base = {}) const;

    // The weight with the effect in it, through which gradients reach the parts. It is worked out again for each pass,
    // so that nothing of its size is kept.
    Weight mergedWith(const Weight& weight) const;

    // Of a LoRA or a DoRA that has just started: takes on as much of another's effect as its rank can hold, and returns
    // that share of the effect's norm.
    double imitate(const Adapter& other, const Base& base);
};

} // namespace burnish
