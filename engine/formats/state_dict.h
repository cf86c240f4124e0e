#pragma once

#include "formats/saved_value.h"

namespace burnish {

struct StateDict {
    std::vector<std::pair<std::string, LazyTensor>> tensors; // In the order in which they were saved.
    bool isJoined = false;            // From a dict for each component, whose name and a dot begin its tensors' names.
    std::set<std::string> passedOver; // The keys of other dicts that hold weights.
};

// The live weights in `saved`: under a key that people use for them, or else in the dict that has the most.
StateDict findStateDict(const SavedValue& saved);

// Without the `module.` of DistributedDataParallel and the `_orig_mod.` of torch.compile.
std::string unwrapped(std::string_view name);
// A name up to its first dot.
std::string_view firstPart(std::string_view name);

bool isOptimizer(const SavedValue& saved);
// Such as `ema`, `model_ema`, `ema_state_dict` and `shadow_params`.
bool namesAverages(std::string_view key);

// "unet" for `unet_ema` or `optimizer_unet`. Empty if the key names none.
std::string_view componentIn(std::string_view key);

// The weights that a name may stand for, if it was taken from inside the model.
class WeightIndex {
public:
    explicit WeightIndex(const LazyTensors& weights);

    // The one weight of that shape that it can be. `component` is where to look first, if anywhere.
    std::optional<std::string> find(const std::string& name, const Shape& shape, std::string_view component) const;

private:
    std::optional<std::string> fitting(const std::string& name, const Shape& shape, bool isDotless) const;

    const LazyTensors& m_weights;
    std::map<std::string, const std::string*> m_byDotlessName; // Null where several have one.
};

} // namespace burnish
