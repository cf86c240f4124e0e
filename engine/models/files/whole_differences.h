#pragma once

#include "models/family.h"
#include "models/files/original_names.h"
#include "models/weight_delta.h"

// What a LoRA's file changes in a weight or a bias without an adapter of ours. It becomes a fully trained tensor.
namespace burnish {

// [out, in * k * k] of what an adapter's parts add to a weight, or empty if they are no whole adapter. A LoHa or LoKr
// may have a DoRA's magnitude.
Shape changeShapeOf(PartShapes parts);

// Replaces each of the delta's tensors that isDifference by the base's tensor plus it.
void addDifferencesToBase(WeightDelta& delta, const Family& model);

// Does the same with each adapter that Burnish could not train, and returns their layers: a DoRA over a LoHa or LoKr,
// a LoKr of other factors than LyCORIS's, one on an embedding table, and those on the layers of `fused`.
std::vector<std::string> makeOtherAdaptersWhole(WeightDelta& delta, const std::map<std::string, FusedLayer>& fused,
                                                const Family& model);

// ComfyUI keeps one change for each layer of the original code, and a difference displaces an adapter. So where one of
// these layers has both, its adapters become part of its differences.
void joinAdaptersWithDifferences(WeightDelta& delta, const std::vector<FusedLayer>& fused, const Family& model);

} // namespace burnish
