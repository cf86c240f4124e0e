#pragma once

#include "formats/state_dict.h"

namespace burnish {

// EMA weights as one dict of a file has them, or one prefix of its state dict.
struct SavedAverages {
    std::string key;
    StateDict dict;
};

// Removes from `dict` the tensors under a prefix such as `model_ema.`.
std::vector<SavedAverages> takeAverages(StateDict& dict);
std::vector<SavedAverages> findAverages(const SavedValue& saved);

// Under the names of the live weights, or under their own if there are none. Adds a note on any that are left out.
LazyTensors nameAverages(const std::vector<SavedAverages>& all, const StateDict& live, std::vector<std::string>& notes);

} // namespace burnish
