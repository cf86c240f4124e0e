#pragma once

#include "formats/torch_value_tree.h"

namespace burnish {

struct StateDict {
    std::vector<std::pair<std::string, LazyTensor>> tensors; // In the order in which they were saved.
    bool hasComponentPrefixes = false; // Merged from one dict per component, whose name prefixes its keys.
    std::set<std::string> skippedKeys; // The keys of other dicts that hold weights.
};

// The non-EMA weights in `saved`: under a conventional key such as `model`, or else in the dict with the most tensors.
StateDict findStateDict(const SavedValue& saved);

// Without the `module.` of DistributedDataParallel and the `_orig_mod.` of torch.compile.
std::string stripWrapperPrefixes(std::string_view name);
// A name up to its first dot.
std::string_view firstPart(std::string_view name);

bool isOptimizer(const SavedValue& saved);
// Such as `ema`, `model_ema`, `ema_state_dict` and `shadow_params`.
bool isEmaKey(std::string_view key);

// "unet" for `unet_ema` or `optimizer_unet`. Empty if the key names none.
std::string_view componentIn(std::string_view key);

// Finds a weight by a name that may lack its component's prefix, or its dots.
class WeightIndex {
public:
    explicit WeightIndex(const LazyTensors& weights);

    // The only weight that fits the name and shape. `component`, if given, is tried first.
    std::optional<std::string> find(const std::string& name, const Shape& shape, std::string_view component) const;

private:
    std::optional<std::string> fitting(const std::string& name, const Shape& shape, bool isDotless) const;

    const LazyTensors& m_weights;
    std::map<std::string, const std::string*> m_byDotlessName; // Null if ambiguous.
};

} // namespace burnish
